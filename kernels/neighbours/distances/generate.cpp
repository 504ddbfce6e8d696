#include "kernels/neighbours/distances/generate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "gpudist/core/text.hpp"

namespace gpudist::cuda::distances {
namespace {

using metrics::Op;
using metrics::Tree;

// The engine repeats a term for each pair of a thread's tile, so dearer trees are repeated less:
// that costs them little speed, and keeps their compilation short.
constexpr int kMostUnrolledCost = 8;
constexpr int kMostInlinedCost = 150;

bool is_whole_power(const Tree& tree) {
  if (tree.op != Op::power || tree.operands[1].op != Op::number) return false;
  const double exponent = tree.operands[1].value;
  return exponent >= 1 && exponent < 32 && exponent == std::floor(exponent);
}

/// An operator in C++, with @ for its operands in turn, and roughly its instructions.
struct Spelling {
  const char* text;
  int cost;
};

Spelling spelling_of(const Tree& tree) {
  if (is_whole_power(tree)) return {"whole_power(@, static_cast<int>(@))", 3};
  // clang-format off
  switch (tree.op) {
    case Op::number: case Op::reduction: return {"", 0};
    case Op::x: return {"x", 0};
    case Op::y: return {"y", 0};
    case Op::w: return {"w", 0};
    case Op::negate: return {"0 - @", 1};
    case Op::abs: return {"fabs(@)", 0};
    case Op::square: return {"@ * @", 1};
    case Op::sqrt: return {"sqrt(@)", 10};
    case Op::exp: return {"exp(@)", 30};
    case Op::log: return {"log(@)", 40};
    case Op::sin: return {"sin(@)", 100};
    case Op::cos: return {"cos(@)", 100};
    case Op::asin: return {"asin(@)", 100};
    case Op::add: return {"@ + @", 1};
    case Op::subtract: return {"@ - @", 1};
    case Op::multiply: return {"@ * @", 1};
    case Op::divide: return {"@ / @", 10};
    case Op::power: return {"pow(@, @)", 200};
    case Op::min: return {"smaller(@, @)", 3};
    case Op::max: return {"larger(@, @)", 3};
    case Op::less: return {"@ < @", 1};
    case Op::less_equal: return {"@ <= @", 1};
    case Op::equal: return {"@ == @", 1};
    case Op::not_equal: return {"@ != @", 1};
    case Op::choose: break;
  }
  // clang-format on
  return {"@ != 0 ? @ : @", 1};
}

int cost_of(const Tree& tree) {
  int cost = spelling_of(tree).cost;
  for (const Tree& operand : tree.operands) cost += cost_of(operand);
  return cost;
}

std::string literal(double value) {
  return concat("__longlong_as_double(0x", std::hex, std::bit_cast<std::uint64_t>(value), "ULL)");
}

/// A function's statements, one for each node, so that a deep tree nests nothing.
class Body {
 public:
  /// Returns the name of the tree's value.
  std::string add(const Tree& tree) {
    const std::string value = value_of(tree);
    std::string name = concat('v', count_++);
    text_ += concat("    const Real ", name, " = ", value, ";\n");
    return name;
  }

  std::string returning(const std::string& value) const {
    return concat("{\n", text_, "    return ", value, ";\n  }\n");
  }

 private:
  std::string value_of(const Tree& tree) {
    if (tree.op == Op::reduction) return concat("sums[", static_cast<int>(tree.value), ']');
    if (tree.op == Op::number) return literal(tree.value);
    std::string text = spelling_of(tree).text;
    std::string operand;
    for (std::size_t i = 0; text.find('@') != std::string::npos; ++i) {
      if (i < tree.operands.size()) operand = add(tree.operands[i]);
      text.replace(text.find('@'), 1, operand);
    }
    return text;
  }

  std::string text_;
  int count_ = 0;
};

std::string function_start(const Tree& tree) {
  return concat("  __device__ ",
                cost_of(tree) > kMostInlinedCost ? "__noinline__" : "__forceinline__",
                " static Real ");
}

/// Only a sum's own addition is fused, so that x*x - y*y is 0 for equal values.
std::string folding_step(const metrics::Reduction& reduction) {
  const Tree& term = reduction.term;
  Body body;
  if (reduction.fold == metrics::Fold::largest) {
    return body.returning(concat("larger(total, ", body.add(term), ')'));
  }
  if (term.op != Op::multiply && term.op != Op::square) {
    return body.returning("total + " + body.add(term));
  }
  const std::string left = body.add(term.operands[0]);
  const std::string right = term.op == Op::square ? left : body.add(term.operands[1]);
  return body.returning(concat("fma(", left, ", ", right, ", total)"));
}

std::string term_source(const metrics::Reduction& reduction, std::size_t index) {
  return concat(
      "struct Term", index, " {\n",
      "  static constexpr bool kIsSum = ", reduction.fold == metrics::Fold::sum, ";\n",
      "  static constexpr int kUnroll = ", cost_of(reduction.term) <= kMostUnrolledCost ? 2 : 1,
      ";\n", function_start(reduction.term), "add(Real total, Real x, Real y, Real w) ",
      folding_step(reduction), "};\n");
}

std::string metric_source(const metrics::Plan& plan, ThreadTile tile) {
  std::string terms;
  std::string folds;
  for (std::size_t i = 0; i < plan.reductions.size(); ++i) {
    const auto [first, count] = plan.reductions[i].columns;
    terms += term_source(plan.reductions[i], i);
    folds += concat("    tile.template fold<Term", i, ">(tile.sums[", i, "], ", first, ", ", count,
                    ");\n");
    if (const std::optional<double> p = plan.reductions[i].norm) {
      folds += concat("    tile.take_roots(tile.sums[", i, "], ", first, ", ", count, ", ",
                      plan.reductions[i].weighted, ", ", literal(*p), ");\n");
    }
  }
  Body body;
  const std::string result = body.add(plan.result);
  return concat(
      terms, "struct Metric {\n  using Real = ::Real;\n",
      "  static constexpr int kQueries = ", tile.queries, ";\n",
      "  static constexpr int kRows = ", tile.rows, ";\n",
      "  static constexpr int kReductions = ", plan.reductions.size(), ";\n",
      "  template <class Tile>\n  __device__ __forceinline__ static void reduce(Tile& tile) {\n",
      folds, "  }\n", function_start(plan.result), "result(const Real* sums, const TileTask&) ",
      body.returning(result), "};\n");
}

}  // namespace

Generated generate(const metrics::Plan& plan, Variant variant) {
  const bool is_single = variant == Variant::store_single;
  const auto is_cheap = [](const metrics::Reduction& reduction) {
    return cost_of(reduction.term) <= kMostUnrolledCost;
  };
  const Index pair_bytes = std::ssize(plan.reductions) * (is_single ? 4 : 8);
  const ThreadTile tile =
      std::ranges::all_of(plan.reductions, is_cheap) ? thread_tile(pair_bytes) : ThreadTile{4, 4};
  return {
      concat(kEngineSource, "using namespace gpudist::cuda::distances;\n",
             "using Real = ", is_single ? "float" : "double", ";\n", metric_source(plan, tile),
             "extern \"C\" __global__ void __launch_bounds__(kTileThreads, 2) ", kGeneratedKernel,
             "(const __grid_constant__ TileTask task, const __grid_constant__ ",
             variant == Variant::nearest ? "NearestSink" : "StoreSink",
             " sink) {\n  run_tile<Metric>(task, sink);\n}\n"),
      tile};
}

}  // namespace gpudist::cuda::distances
