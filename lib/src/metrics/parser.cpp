// Recursive descent, one function for each line of the grammar:
//
//   choice     = comparison ["?" choice ":" choice]
//   comparison = sum [("<" | "<=" | ">" | ">=" | "==" | "!=") sum]
//   sum        = product {("+" | "-") product}
//   product    = factor {("*" | "/") factor}
//   factor     = ("-" | "+") factor | atom [("^" | "**") factor]
//   atom       = number | "(" choice ")" | variable | function "(" choice {"," choice} ")"
//              | (("sum" | "largest") "(" choice ")" | metric ["(" choice ")"]) [range]

#include "metrics/parser.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "gpudist/core/error.hpp"
#include "metrics/builtin.hpp"
#include "metrics/tokens.hpp"

namespace gpudist::metrics {
namespace {

struct Function {
  std::string_view name;
  Op op;
  int operands = 1;
};

constexpr std::array kFunctions{Function{"abs", Op::abs},    Function{"sqrt", Op::sqrt},
                                Function{"exp", Op::exp},    Function{"log", Op::log},
                                Function{"sin", Op::sin},    Function{"cos", Op::cos},
                                Function{"asin", Op::asin},  Function{"min", Op::min, 2},
                                Function{"max", Op::max, 2}, Function{"pow", Op::power, 2}};

Tree binary(Op op, Tree a, Tree b) {
  std::vector<Tree> operands;
  operands.push_back(std::move(a));
  operands.push_back(std::move(b));
  return make(op, std::move(operands));
}

/// What a text is parsed within: the whole row, or one use of a built-in metric.
struct Scope {
  Columns columns;
  Preparation preparation = Preparation::none;
  std::optional<double> parameter;
};

class Parser {
 public:
  Parser(std::string_view text, Scope scope, const RowLayout& layout, Parsed& parsed)
      : tokens_(text), scope_(scope), layout_(layout), parsed_(parsed) {}

  Tree whole() {
    Tree tree = choice();
    if (!tokens_.current().empty()) refuse_here("expected an operator or the end");
    return tree;
  }

 private:
  [[noreturn]] void refuse_here(const std::string& cause) const {
    tokens_.refuse(tokens_.position(), cause);
  }

  /// Every recursion passes through here.
  Tree nested(Tree (Parser::*rule)()) {
    if (++depth_ > kMaxExpressionNesting) {
      refuse_here(concat("nested more than ", kMaxExpressionNesting, " deep"));
    }
    Tree tree = (this->*rule)();
    --depth_;
    return tree;
  }

  Tree choice() {
    Tree condition = comparison();
    if (!tokens_.accept("?")) return condition;
    Tree chosen = nested(&Parser::choice);
    tokens_.expect(":");
    return make(Op::choose, {std::move(condition), std::move(chosen), nested(&Parser::choice)});
  }

  Tree comparison() {
    Tree left = sum();
    if (tokens_.accept("<")) return binary(Op::less, std::move(left), sum());
    if (tokens_.accept(">")) return binary(Op::less, sum(), std::move(left));
    if (tokens_.accept("<=")) return binary(Op::less_equal, std::move(left), sum());
    if (tokens_.accept(">=")) return binary(Op::less_equal, sum(), std::move(left));
    if (tokens_.accept("==")) return binary(Op::equal, std::move(left), sum());
    if (tokens_.accept("!=")) return binary(Op::not_equal, std::move(left), sum());
    return left;
  }

  Tree sum() {
    Tree tree = product();
    while (tokens_.current() == "+" || tokens_.current() == "-") {
      const Op op = tokens_.current() == "+" ? Op::add : Op::subtract;
      tokens_.next();
      tree = binary(op, std::move(tree), product());
    }
    return tree;
  }

  Tree product() {
    Tree tree = factor();
    while (tokens_.current() == "*" || tokens_.current() == "/") {
      const Op op = tokens_.current() == "*" ? Op::multiply : Op::divide;
      tokens_.next();
      tree = binary(op, std::move(tree), factor());
    }
    return tree;
  }

  Tree factor() {
    if (tokens_.accept("-")) return make(Op::negate, {nested(&Parser::factor)});
    if (tokens_.accept("+")) return nested(&Parser::factor);
    Tree base = atom();
    if (!tokens_.accept("^") && !tokens_.accept("**")) return base;
    return binary(Op::power, std::move(base), nested(&Parser::factor));
  }

  Tree atom() {
    if (tokens_.is_name()) return named();
    if (tokens_.current() == "(") return arguments(1)[0];
    if (!tokens_.is_number()) refuse_here("expected a number, a name or '('");
    const std::optional<double> value = parse_number<double>(tokens_.current());
    if (!value) refuse_here("this is no number that float64 holds");
    tokens_.next();
    return number(*value);
  }

  std::vector<Tree> arguments(int count) {
    std::vector<Tree> trees;
    for (int i = 0; i < count; ++i) {
      tokens_.expect(i == 0 ? "(" : ",");
      trees.push_back(nested(&Parser::choice));
    }
    tokens_.expect(")");
    return trees;
  }

  Tree named() {
    const std::size_t at = tokens_.position();
    const std::string name = lower_case(tokens_.current());
    tokens_.next();
    if (name == "inf") return number(std::numeric_limits<double>::infinity());
    if (name == "p" && scope_.parameter) return number(*scope_.parameter);
    if (name == "x" || name == "y" || name == "w") return variable(name, at);
    const auto* function = std::ranges::find(kFunctions, name, &Function::name);
    if (function != kFunctions.end()) return make(function->op, arguments(function->operands));

    const auto metric = std::ranges::find_if(builtins(), [&](const Builtin& builtin) {
      return builtin.name == name || builtin.alias == name;
    });
    if (metric == builtins().end() && name != "sum" && name != "largest") {
      tokens_.refuse(at, concat("unknown name '", name, "'; `help` lists the metrics"));
    }
    if (in_term_) tokens_.refuse(at, "a reduction cannot stand inside sum() or largest()");
    if (metric != builtins().end()) return expand(*metric, at);
    return reduction(name == "sum" ? Fold::sum : Fold::largest, at);
  }

  Tree variable(const std::string& name, std::size_t at) {
    if (!in_term_) tokens_.refuse(at, name + " has a value only inside sum() or largest()");
    if (name != "w") return make(name == "x" ? Op::x : Op::y);
    if (scope_.preparation == Preparation::standardised) return make(Op::w);
    parsed_.uses_weights = true;
    return layout_.weights.empty() ? number(1) : make(Op::w);
  }

  Tree reduction(Fold fold, std::size_t at) {
    in_term_ = true;
    Tree term = arguments(1)[0];
    in_term_ = false;
    ParsedReduction reduction{fold, scope_.preparation, range(), std::move(term)};
    std::vector<ParsedReduction>& all = parsed_.reductions;
    const Index index = std::ranges::find(all, reduction) - all.begin();
    if (index == std::ssize(all)) all.push_back(std::move(reduction));
    limit_reductions(at);
    return {Op::reduction, static_cast<double>(index)};
  }

  Tree expand(const Builtin& metric, std::size_t at) {
    Scope inner{.preparation = metric.preparation};
    if (metric.preparation == Preparation::none) inner.preparation = scope_.preparation;
    if (metric.has_parameter) {
      const Tree p = tokens_.current() == "(" ? arguments(1)[0] : number(0);
      if (p.op != Op::number || !(p.value > 0)) {
        tokens_.refuse(at, concat("expected a number above 0, as in ", metric.name, "(3)"));
      }
      inner.parameter = p.value;
    }
    inner.columns = range();
    if (metric.columns != 0 && metric.columns != inner.columns.count) {
      tokens_.refuse(at, concat(metric.name, " needs ", counted(metric.columns, "column"), ", not ",
                                inner.columns.count, "; choose them with [from:to]"));
    }
    if (metric.is_logical || metric.preparation == Preparation::nonzero) {
      parsed_.logical_columns.push_back(inner.columns);
      if (layout_.is_boolean && metric.is_logical && metric.preparation == Preparation::none)
        inner.preparation = Preparation::nonzero;
      if (layout_.is_packed) inner.preparation = Preparation::bits;
    }
    if (metric.takes_place) {
      parsed_.latitudes.push_back(inner.columns.first);
      if (layout_.has_degrees) inner.preparation = Preparation::degrees;
    }
    Parser formula(metric.formula, inner, layout_, parsed_);
    formula.is_builtin_ = true;
    Tree tree = formula.whole();
    limit_reductions(at);
    parsed_.named = tree;
    parsed_.named_ratio = metric.ratio;
    return tree;
  }

  void limit_reductions(std::size_t at) const {
    if (is_builtin_ || std::ssize(parsed_.reductions) <= kMaxReductions) return;
    tokens_.refuse(at, concat("more than ", kMaxReductions, " different reductions"));
  }

  Columns range() {
    const std::size_t at = tokens_.position();
    if (!tokens_.accept("[")) return scope_.columns;
    const Index from = bound(":", 0);
    const Index to = bound("]", scope_.columns.count);
    if (std::max(from, to) > scope_.columns.count) {
      tokens_.refuse(
          at, concat("the range is outside the rows' ", counted(scope_.columns.count, "column")));
    }
    if (from >= to) tokens_.refuse(at, "the range is empty; [from:to] stops before column `to`");
    return {scope_.columns.first + from, to - from};
  }

  Index bound(std::string_view closing, Index otherwise) {
    if (tokens_.accept(closing)) return otherwise;
    const std::optional<Index> column = parse_number<Index>(tokens_.current());
    if (!column) refuse_here("expected a column's number, from 0");
    tokens_.next();
    tokens_.expect(closing);
    return *column;
  }

  Tokens tokens_;
  Scope scope_;
  const RowLayout& layout_;
  Parsed& parsed_;
  int depth_ = 0;
  bool in_term_ = false;
  bool is_builtin_ = false;  ///< then the caller reports limits, in the user's text
};

}  // namespace

Parsed parse(std::string_view expression, const RowLayout& layout) {
  if (std::ssize(expression) > kMaxExpressionLength) {
    throw InputError("the metric has ", expression.size(), " characters, and the limit is ",
                     kMaxExpressionLength);
  }
  Parsed parsed;
  parsed.result = Parser(expression, {{0, layout.columns}}, layout, parsed).whole();
  return parsed;
}

}  // namespace gpudist::metrics
