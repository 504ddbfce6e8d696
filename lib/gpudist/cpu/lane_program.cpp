#include "gpudist/cpu/lane_program.hpp"

#include <bit>
#include <cmath>

namespace gpudist::cpu {
namespace {

using metrics::Op;

bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::equal || op == Op::not_equal;
}

bool is_single_value(int slot) { return slot == LaneProgram::kX || slot == LaneProgram::kW; }

}  // namespace

LaneProgram::LaneProgram(const metrics::Tree& tree, Index reductions,
                         std::optional<metrics::Fold> fold)
    : slots_(kFirstReduction + reductions) {
  result_ = add(tree);
  if (fold) {
    steps_.push_back({fold == metrics::Fold::sum ? Op::add : Op::max, {result_, kTotal}, kTotal});
    result_ = kTotal;
  }
  keep_in_registers();
}

int LaneProgram::add(const metrics::Tree& tree) {
  constexpr double kLargestMultipliedPower = 64;
  if (tree.op == Op::number) return add_number(tree.value);
  if (tree.op == Op::x) return kX;
  if (tree.op == Op::w) return kW;
  if (tree.op == Op::y) return kY;
  if (tree.op == Op::reduction) return kFirstReduction + static_cast<int>(tree.value);
  if (tree.op == Op::power && tree.operands[1].op == Op::number) {
    const double exponent = tree.operands[1].value;
    if (exponent >= 1 && exponent <= kLargestMultipliedPower && exponent == std::trunc(exponent)) {
      return add_power(add(tree.operands[0]), static_cast<int>(exponent));
    }
  }
  // The first operand comes last, so that it is still in registers.
  std::array<int, 3> operands{};
  if (tree.op == Op::abs && tree.operands[0].op == Op::subtract) {
    operands[1] = add(tree.operands[0].operands[1]);
    operands[0] = add(tree.operands[0].operands[0]);
    return add_step(kAbsoluteDifference, operands);
  }
  for (Index i = std::ssize(tree.operands) - 1; i >= 0; --i) operands.at(i) = add(tree.operands[i]);
  return add_step(tree.op, operands);
}

int LaneProgram::add_power(int base, int exponent) {
  if (exponent == 1) return base;
  const int square = add_step(Op::square, {add_power(base, exponent / 2)});
  return exponent % 2 == 0 ? square : add_step(Op::multiply, {square, base});
}

int LaneProgram::add_step(Op op, std::array<int, 3> operands) {
  auto& [a, b, c] = operands;
  if (commutes(op) && is_single_value(b)) std::swap(a, b);
  b = spread(b);
  c = spread(c);
  const auto [entry, is_new] = known_steps_.try_emplace({op, operands}, std::ssize(slots_));
  if (is_new) {
    slots_.push_back(0);
    steps_.push_back({op, operands, entry->second});
  }
  return entry->second;
}

int LaneProgram::spread(int slot) { return is_single_value(slot) ? add_step(Op::x, {slot}) : slot; }

int LaneProgram::add_number(double value) {
  const auto [entry, is_new] =
      known_numbers_.try_emplace(std::bit_cast<std::uint64_t>(value), std::ssize(slots_));
  if (is_new) slots_.push_back(value);
  return entry->second;
}

void LaneProgram::keep_in_registers() {
  std::vector<bool> is_read(slots_.size());
  is_read[result_] = true;
  int previous = -1;
  for (Step& step : steps_) {
    auto& [a, b, c] = step.operands;
    if (b == previous && commutes(step.op) && !is_single_value(a)) std::swap(a, b);
    if (a == previous) step.source = Source::registers;
    if (is_single_value(a)) step.source = Source::single_value;
    if (step.source == Source::slot) is_read[a] = true;
    is_read[b] = is_read[c] = true;
    previous = step.out;
  }
  for (Step& step : steps_) step.stores = is_read[step.out];
}

}  // namespace gpudist::cpu
