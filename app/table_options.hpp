#pragma once

#include <optional>
#include <string>

#include "command_line.hpp"
#include "io/matrices/matrix_sets.hpp"

namespace gpudist::app {

/// --header, --columns and --rows for one input.
class TableOptions {
 public:
  /// For the main input, or with `other` = "train" for --train: --train-header and so on.
  void declare(Subcommand& subcommand, const std::string& other = "");

  /// Refuses the options if they were given and there is no source for them.
  void apply_to(io::Source* source) const;

 private:
  io::TableChoice choice_;
  std::string other_;
};

/// The options that name two matrices, and say what to take from them.
struct MatrixOptions {
  io::DescriptorSources sources;
  TableOptions main, train;

  /// After the subcommand has declared --in, --query, --train and --transpose.
  void declare_tables(Subcommand& subcommand);
  io::DescriptorSources chosen() const;
};

}  // namespace gpudist::app
