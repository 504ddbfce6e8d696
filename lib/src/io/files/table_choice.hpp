#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

/// FROM:TO, half-open. Either end may be left out, and a negative one counts from the end.
struct Slice {
  std::optional<Index> from, to;

  static std::optional<Slice> parse(std::string_view text);
  std::string text() const;
  /// Cut to `count` items.
  Range of(Index count) const;
};

/// What the user has said of a table. It settles what the table itself leaves open.
struct TableChoice {
  std::optional<bool> header;
  std::vector<std::string> columns;  ///< names, positions and slices
  std::optional<Slice> rows;
  /// How the options for this input start: "--", "`train`-"; empty if it has none.
  std::string option_prefix;
  /// The caller would notice a row or column too many, so what could be data is data.
  bool shape_is_known = false;

  bool is_given() const { return header || !columns.empty() || rows; }
  std::string option(std::string_view name) const { return option_prefix + std::string(name); }
  /// One of the options that were given.
  std::string given_option() const { return option(header ? "header" : rows ? "rows" : "columns"); }

  /// The positions of `columns` among the `count` of `table`, whose `names` may be none.
  std::vector<Index> columns_of(const std::string& table, Index count,
                                const std::vector<std::string>& names) const;
  /// Refuses a slice that has none of them.
  Range rows_of(const std::string& table, Index count) const;
  /// For input that is no table, and so has nothing to choose from.
  void refuse_for(const std::string& input) const;
};

/// A name without its letter case and spacing.
std::string header_key(std::string_view name);

/// "a, b, c", cut short if there are many.
std::string listed(const std::vector<std::string>& names);

}  // namespace gpudist::io
