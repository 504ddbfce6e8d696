#include "log.hpp"
#include "subcommands.hpp"

namespace gpudist::app {

void add_compare(CommandLine& program) {
  struct Options {
    std::optional<Source> expected, got;
    CompareOptions rule;
  };
  const auto options = std::make_shared<Options>();
  const auto run = [options] {
    const auto [item, items, differences] =
        compare(options->expected.value(), options->got.value(), options->rule);
    print_lines(differences);
    log::write(LogLevel::info,
               concat("compare: ", counted(items, item), ", ",
                      differences.empty() ? "the results agree"
                                          : counted(std::ssize(differences), "difference")));
    return differences.empty() ? kExitDone : kExitFailure;
  };
  program.add("compare", "Check that two results agree: exit status 0 if they do, 1 if not", run)
      .source("EXPECTED", options->expected,
              "The reference: HDF5 (FILE or FILE:/group), CSV or a COLMAP match list")
      .required("EXPECTED")
      .source("GOT", options->got, "The result to check, in the same format; - is standard input")
      .required("GOT")
      .option("--rtol", "R", into(options->rule.rtol, as_non_negative),
              "Floats agree if |got - expected| <= A + R |expected| (default 0)")
      .option("--atol", "A", into(options->rule.atol, as_non_negative),
              "The A of that rule (default 0)")
      .flag("--ignore-extra", options->rule.ignore_extra, "GOT may hold more datasets or columns")
      .examples({"gpudist compare expected.h5 matches.h5",
                 "gpudist compare runs.h5:/cpu runs.h5:/cuda --rtol 1e-12",
                 "gpudist match2nn --in a.h5 | gpudist compare expected.csv -"});
}

void add_merge(CommandLine& program) {
  auto [subcommand, options] = add_job<Merge>(
      program, "merge", "Join the parts that --shard wrote into the result of the whole job");
  Merge& job = options.job;
  const auto add_part = [&job, &program](const std::string& text) {
    job.parts.push_back(program.open(text));
  };
  subcommand.arguments("PART", "SOURCE", add_part, "Every HDF5 part of one job, in any order")
      .option("--memory-limit", "SIZE", into(options.context.memory_limit, as_size),
              "Cap on working memory, such as 512M");
  options.declare_output(subcommand);
  subcommand
      .option("--layout", "NAME", into(job.layout, one_named<MatchLayout>(kMatchLayouts)),
              "For featmatch: plain, correspondence, hloc, imc or colmap (default: the shards')")
      .flag("--all", job.all, "For match2nn in CSV: list unmatched queries too")
      .examples({"gpudist merge part0.h5 part1.h5 --out result.h5",
                 "gpudist merge parts/*.h5 --out result.csv",
                 "gpudist merge parts/*.h5 --layout hloc --out matches.h5"});
}

void add_info(CommandLine& program) {
  const auto source = std::make_shared<std::optional<Source>>();
  const auto run = [source] {
    auto [lines, readers] = *source ? info(**source) : FileInfo{describe_back_ends()};
    if (!readers.empty()) lines.emplace_back("These subcommands can read it:");
    for (const auto& [job, fields] : readers)
      lines.push_back(concat("  gpudist ", job, " ", fields));
    for (std::string& line : lines) line = as_options(line);
    print_lines(lines);
    return kExitDone;
  };
  program.add("info", "Show the back ends that work here, or what a file holds", run)
      .source("FILE", *source, "A file, or FILE:/group")
      .examples({"gpudist info", "gpudist info features.h5", "gpudist info features.h5:/orb",
                 "gpudist info model.safetensors"});
}

}  // namespace gpudist::app
