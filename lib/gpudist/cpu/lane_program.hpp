#pragma once

#include <array>
#include <map>
#include <vector>

#include "gpudist/core/integers.hpp"
#include "gpudist/metrics/tree.hpp"

namespace gpudist::cpu {

/// A tree as a list of steps, each of which applies one operator to whole rows of a tile. Equal
/// subtrees are computed once.
class LaneProgram {
 public:
  /// The leaves' slots. Reduction i is in slot kFirstReduction + i.
  enum Leaf { kX, kY, kW, kFirstReduction };

  struct Step {
    metrics::Op op = metrics::Op::number;
    std::array<int, 3> operands{};  ///< slots; unused ones repeat the first
    int out = 0;
  };

  struct Slot {
    bool is_uniform = true;  ///< the same for every training row
    double value = 0;        ///< of a number
  };

  LaneProgram(const metrics::Tree& tree, Index reductions);

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Slot>& slots() const { return slots_; }
  int result() const { return result_; }

 private:
  int add(const metrics::Tree& tree);
  int add_power(int base, int exponent);
  int add_step(metrics::Op op, std::array<int, 3> operands);
  int add_number(double value);

  std::vector<Step> steps_;
  std::vector<Slot> slots_;
  std::map<std::pair<metrics::Op, std::array<int, 3>>, int> known_steps_;
  std::map<std::uint64_t, int> known_numbers_;
  int result_ = 0;
};

}  // namespace gpudist::cpu
