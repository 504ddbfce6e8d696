#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "gpudist/metrics/plan.hpp"

namespace gpudist::cpu {

/// A tree as a list of steps, each of which applies one operator to many training rows at once.
/// Values live in *slots*, but one that only the next step needs stays in registers. Equal subtrees
/// are computed once.
class LaneProgram {
 public:
  /// Slots that the caller provides. x and w are single values, which only a first operand can be.
  /// Reduction i is in slot kFirstReduction + i.
  enum Leaf { kY, kX, kW, kTotal, kFirstReduction };

  /// abs(a - b) as one step. It borrows a leaf's code, which no other step has.
  static constexpr metrics::Op kAbsoluteDifference = metrics::Op::y;

  /// Where a step finds its first operand.
  enum class Source : std::uint8_t { registers, slot, single_value };

  struct Step {
    metrics::Op op = metrics::Op::number;  ///< Op::x passes its operand on
    std::array<int, 3> operands{};         ///< slots; unused ones are 0
    int out = 0;
    Source source = Source::slot;
    bool stores = false;
  };

  /// With `fold`, the last step folds the tree's value into kTotal.
  LaneProgram(const metrics::Tree& tree, Index reductions, std::optional<metrics::Fold> fold);

  const std::vector<Step>& steps() const { return steps_; }
  /// What each slot holds at the start.
  const std::vector<double>& slots() const { return slots_; }
  int result() const { return result_; }

 private:
  int add(const metrics::Tree& tree);
  int add_power(int base, int exponent);
  int add_step(metrics::Op op, std::array<int, 3> operands);
  int spread(int slot);
  int add_number(double value);
  void keep_in_registers();

  std::vector<Step> steps_;
  std::vector<double> slots_;
  std::map<std::pair<metrics::Op, std::array<int, 3>>, int> known_steps_;
  std::map<std::uint64_t, int> known_numbers_;
  int result_ = 0;
};

}  // namespace gpudist::cpu
