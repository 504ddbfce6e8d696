#include "io/compare/compare.hpp"

#include <memory>

#include "log.hpp"
#include "option_values.hpp"
#include "print.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  io::Source expected;
  io::Source got;
  io::CompareOptions rule;
};

int run(const Options& options) {
  const io::Comparison result = io::compare(options.expected, options.got, options.rule);
  print_lines(result.differences);
  const std::string outcome = result.differences.empty()
                                  ? "the results agree"
                                  : counted(std::ssize(result.differences), "difference");
  log::info("compare: ", counted(result.expected_items, result.item), ", ", outcome);
  return result.differences.empty() ? kExitDone : kExitFailure;
}

}  // namespace

void add_compare(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  program
      .add("compare", "Check that two results agree: exit status 0 if they do, 1 if not",
           [options] { return run(*options); })
      .option("EXPECTED", "SOURCE", into(options->expected, io::Source::parse),
              "The reference: HDF5 (FILE or FILE:/group), CSV or a COLMAP match list")
      .required("EXPECTED")
      .option("GOT", "SOURCE", into(options->got, io::Source::parse),
              "The result to check, in the same format; - is standard input")
      .required("GOT")
      .option("--rtol", "R", into(options->rule.relative, as_non_negative),
              "Floats agree if |got - expected| <= A + R |expected| (default 0)")
      .option("--atol", "A", into(options->rule.absolute, as_non_negative),
              "The A of that rule (default 0)")
      .flag("--ignore-extra", options->rule.ignore_extra, "GOT may hold more datasets or columns")
      .examples({"gpudist compare expected.h5 matches.h5",
                 "gpudist compare runs.h5:/cpu runs.h5:/cuda --rtol 1e-12",
                 "gpudist match2nn --in a.h5 | gpudist compare expected.csv -"});
}

}  // namespace gpudist::app
