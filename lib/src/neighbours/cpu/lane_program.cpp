#include "neighbours/cpu/lane_program.hpp"

#include <bit>
#include <cmath>

namespace gpudist::cpu {

using metrics::Op;

LaneProgram::LaneProgram(const metrics::Tree& tree, Index reductions,
                         std::optional<metrics::Fold> fold)
    : reductions_(reductions), is_term_(fold.has_value()) {
  values_.resize(kFirstReduction + reductions);
  result_ = add(tree);
  if (fold) add_fold(*fold);
  assign_buffers();
}

int LaneProgram::add(const metrics::Tree& tree) {
  if (tree.op == Op::number) return add_number(tree.value);
  if (tree.op == Op::x) return kX;
  if (tree.op == Op::w) return kW;
  if (tree.op == Op::y) return kY;
  if (tree.op == Op::reduction) return kFirstReduction + static_cast<int>(tree.value);
  if (tree.op == Op::power && tree.operands[1].op == Op::number) {
    if (const auto power = add_power(tree.operands[0], tree.operands[1].value)) return *power;
  }
  const bool is_fused = tree.op == Op::abs && tree.operands[0].op == Op::subtract;
  std::vector<int> operands;
  for (const metrics::Tree& operand : (is_fused ? tree.operands[0] : tree).operands) {
    operands.push_back(add(operand));
  }
  return add_step(is_fused ? kAbsoluteDifference : tree.op, operands);
}

/// The general power is not vectorised, so the usual ones are spelled otherwise.
std::optional<int> LaneProgram::add_power(const metrics::Tree& base, double exponent) {
  constexpr double kLargestMultipliedPower = 64;
  if (exponent == std::trunc(exponent)) {
    if (exponent < 1 || exponent > kLargestMultipliedPower) return std::nullopt;
    return add_whole_power(add(base), static_cast<int>(exponent));
  }
  if (is_term_ && base.op == Op::abs && exponent == 1.5) return add_step(kThreeHalves, {add(base)});
  // This errs by up to 2e-13, at the ends of float64's range.
  if (!is_term_ || base.op != Op::abs || std::isnan(exponent)) return std::nullopt;
  const int logarithm = add_step(Op::log, {add(base)});
  return add_step(Op::exp, {add_step(Op::multiply, {logarithm, add_number(exponent)})});
}

int LaneProgram::add_whole_power(int base, int exponent) {
  if (exponent == 1) return base;
  const int square = add_step(Op::square, {add_whole_power(base, exponent / 2)});
  return exponent % 2 == 0 ? square : add_step(Op::multiply, {square, base});
}

int LaneProgram::add_step(Op op, std::vector<int> operands) {
  operands.resize(3, operands[0]);
  const auto [entry, is_new] = known_steps_.try_emplace({op, operands}, std::ssize(values_));
  if (is_new) {
    int side = kNeither;
    for (const int operand : operands) side |= values_[operand].side;
    values_.push_back({static_cast<Side>(side)});
    steps_.at(side).push_back({op, {operands[0], operands[1], operands[2]}, entry->second});
  }
  return entry->second;
}

int LaneProgram::add_number(double number) {
  const auto [entry, is_new] =
      known_numbers_.try_emplace(std::bit_cast<std::uint64_t>(number), std::ssize(values_));
  if (is_new) values_.push_back({kNeither, number});
  return entry->second;
}

void LaneProgram::add_fold(metrics::Fold fold) {
  std::vector<Step>& steps = steps_[kBoth];
  if (steps.empty() || !can_fold(steps.back().op, fold)) {
    steps.push_back({Op::x, {result_, result_, result_}});
  }
  steps.back().fold = fold;
  steps.back().out = result_ = kTotal;
}

/// Reusing buffers keeps a block in the first-level cache.
void LaneProgram::assign_buffers() {
  std::vector<int> reads(values_.size());
  for (const std::vector<Step>& steps : steps_) {
    for (const Step& step : steps) {
      for (const int operand : step.operands) ++reads[operand];
    }
  }
  std::vector<int> spare;
  for (const std::vector<Step>& steps : steps_) {
    for (const Step& step : steps) {
      if (step.fold) continue;
      Value& out = values_[step.out];
      // A later side runs many times, so what it reads is never spare.
      for (const int operand : step.operands) {
        const Value& read = values_[operand];
        if (read.side == out.side && --reads[operand] == 0 && read.buffer) {
          spare.push_back(*read.buffer);
        }
      }
      if (spare.empty()) spare.push_back(buffers_++);
      out.buffer = spare.back();
      spare.pop_back();
    }
  }
}

}  // namespace gpudist::cpu
