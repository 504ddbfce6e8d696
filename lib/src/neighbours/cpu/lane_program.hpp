#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "metrics/plan.hpp"

namespace gpudist::cpu {

/// A tree as lists of steps, each of which applies one operator to a block of pairs and columns.
/// Equal subtrees are computed once, and so is what depends on one side only.
class LaneProgram {
 public:
  /// What a value depends on, beside its column. The bits stand for y and x.
  enum Side : std::uint8_t { kNeither, kTrain, kQuery, kBoth };

  /// Values that the caller provides. Reduction i is value kFirstReduction + i.
  enum Leaf { kY, kX, kW, kTotal, kFirstReduction };

  /// abs(a - b) and a^1.5 as one step each. They borrow leaves' codes, which no other step has.
  static constexpr metrics::Op kAbsoluteDifference = metrics::Op::y;
  static constexpr metrics::Op kThreeHalves = metrics::Op::w;

  struct Value {
    Side side = kBoth;
    std::optional<double> number;
    std::optional<int> buffer;  ///< for a step's result; values that never meet share one
  };

  struct Step {
    metrics::Op op = metrics::Op::number;  ///< Op::x passes its operand on
    std::array<int, 3> operands{};         ///< values; unused ones repeat the first
    int out = 0;
    std::optional<metrics::Fold> fold;  ///< if set, the columns are folded into `out`
  };

  /// Whether a step of this operator can fold its results instead of storing them. Each costs a
  /// kernel, so these are the cheap operators that terms tend to end in.
  static constexpr bool can_fold(metrics::Op op, metrics::Fold fold) {
    using metrics::Op;
    if (op == Op::x || op == kAbsoluteDifference || op == Op::choose) return true;
    return fold == metrics::Fold::sum &&
           (op == Op::abs || op == Op::square || op == Op::add || op == Op::subtract ||
            op == Op::multiply || op == Op::not_equal || op == kThreeHalves);
  }

  /// With `fold`, the last step folds the tree's value into kTotal.
  LaneProgram(const metrics::Tree& tree, Index reductions, std::optional<metrics::Fold> fold);

  /// Sides run in the order of Side. One that is run again must be followed by all later ones.
  std::span<const Step> steps(Side side) const { return steps_.at(side); }
  const std::vector<Value>& values() const { return values_; }
  Index reductions() const { return reductions_; }
  int buffers() const { return buffers_; }
  int result() const { return result_; }

 private:
  int add(const metrics::Tree& tree);
  std::optional<int> add_power(const metrics::Tree& base, double exponent);
  int add_whole_power(int base, int exponent);
  int add_step(metrics::Op op, std::vector<int> operands);
  int add_number(double number);
  void add_fold(metrics::Fold fold);
  void assign_buffers();

  Index reductions_;
  bool is_term_;
  std::array<std::vector<Step>, kBoth + 1> steps_;
  std::vector<Value> values_{{kTrain}, {kQuery}, {kNeither}};
  std::map<std::pair<metrics::Op, std::vector<int>>, int> known_steps_;
  std::map<std::uint64_t, int> known_numbers_;
  int buffers_ = 0;
  int result_ = 0;
};

}  // namespace gpudist::cpu
