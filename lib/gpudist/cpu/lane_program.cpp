#include "gpudist/cpu/lane_program.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpudist::cpu {

using metrics::Op;

LaneProgram::LaneProgram(const metrics::Tree& tree, Index reductions)
    : slots_(kFirstReduction + reductions, {.is_uniform = false}) {
  slots_[kX].is_uniform = slots_[kW].is_uniform = true;
  result_ = add(tree);
}

int LaneProgram::add(const metrics::Tree& tree) {
  constexpr double kLargestMultipliedPower = 64;
  if (tree.op == Op::number) return add_number(tree.value);
  if (tree.op == Op::x) return kX;
  if (tree.op == Op::y) return kY;
  if (tree.op == Op::w) return kW;
  if (tree.op == Op::reduction) return kFirstReduction + static_cast<int>(tree.value);
  std::array<int, 3> operands{};
  operands.fill(add(tree.operands[0]));
  if (tree.op == Op::power && tree.operands[1].op == Op::number) {
    const double exponent = tree.operands[1].value;
    if (exponent >= 1 && exponent <= kLargestMultipliedPower && exponent == std::trunc(exponent)) {
      return add_power(operands[0], static_cast<int>(exponent));
    }
  }
  for (std::size_t i = 1; i < tree.operands.size(); ++i) operands.at(i) = add(tree.operands[i]);
  return add_step(tree.op, operands);
}

int LaneProgram::add_power(int base, int exponent) {
  if (exponent == 1) return base;
  const int half = add_power(base, exponent / 2);
  const int square = add_step(Op::square, {half, half, half});
  return exponent % 2 == 0 ? square : add_step(Op::multiply, {square, base, square});
}

int LaneProgram::add_step(Op op, std::array<int, 3> operands) {
  const auto [entry, is_new] = known_steps_.try_emplace({op, operands}, std::ssize(slots_));
  if (is_new) {
    const auto is_uniform = [&](int slot) { return slots_[slot].is_uniform; };
    slots_.push_back({std::ranges::all_of(operands, is_uniform)});
    steps_.push_back({op, operands, entry->second});
  }
  return entry->second;
}

int LaneProgram::add_number(double value) {
  const auto [entry, is_new] =
      known_numbers_.try_emplace(std::bit_cast<std::uint64_t>(value), std::ssize(slots_));
  if (is_new) slots_.push_back({.value = value});
  return entry->second;
}

}  // namespace gpudist::cpu
