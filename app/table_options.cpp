#include "table_options.hpp"

#include <algorithm>

#include "option_values.hpp"

namespace gpudist::app {
namespace {

std::vector<std::string> as_columns(const std::string& text) {
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) item = trimmed(item);
  if (text.empty() || std::ranges::count(items, "") > 0) {
    throw InputError("expected names, positions from 0 or ranges, such as height,width or 1:65");
  }
  return items;
}

io::Slice as_slice(const std::string& text) {
  if (const std::optional<io::Slice> slice = io::Slice::parse(text)) return *slice;
  throw InputError("expected FROM:TO, such as 0:100, or :-1 for all but the last");
}

}  // namespace

void TableOptions::declare(Subcommand& subcommand, const std::string& other) {
  other_ = other;
  choice_.option_prefix = other.empty() ? "--" : concat("--", other, "-");
  const auto help = [&](const char* name, const char* own) {
    return other.empty() ? own : concat("As --", name, ", for --", other);
  };
  subcommand
      .option(choice_.option("header"), "yes|no", into(choice_.header, as_yes_or_no),
              help("header", "Whether a table's first row names its columns"))
      .option(choice_.option("columns"), "LIST", into(choice_.columns, as_columns),
              help("columns", "The data columns in order: names, positions from 0, or FROM:TO"))
      .option(choice_.option("rows"), "FROM:TO", into(choice_.rows, as_slice),
              help("rows", "The data rows, from 0 and without TO; :-1 leaves the last out"));
}

void TableOptions::apply_to(io::Source* source) const {
  if (source != nullptr) {
    source->table = choice_;
  } else if (choice_.is_given()) {
    throw InputError(choice_.given_option(), " is for ",
                     other_.empty() ? "the main input" : "--" + other_, ", and there is none");
  }
}

void MatrixOptions::declare_tables(Subcommand& subcommand) {
  main.declare(subcommand);
  train.declare(subcommand, "train");
}

io::DescriptorSources MatrixOptions::chosen() const {
  io::DescriptorSources all = sources;
  const auto first_of = [](std::optional<io::Source>& first, std::optional<io::Source>& second) {
    return first ? &*first : second ? &*second : nullptr;
  };
  std::optional<io::Source> none;
  main.apply_to(first_of(all.query, all.in));
  // Beside --query, --in gives the training set.
  train.apply_to(first_of(all.train, all.query ? all.in : none));
  return all;
}

}  // namespace gpudist::app
