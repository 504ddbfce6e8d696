#pragma once

// The options that several subcommands share.

#include <memory>

#include "gpudist/gpudist.hpp"
#include "option_values.hpp"

namespace gpudist::app {

inline constexpr const char* kInputHeading =
    "Input (a source is FILE, FILE:/path, or - for standard input)";

/// --header, --columns and --rows for one input.
class TableOptions {
 public:
  /// For the main input, or with `other` = "train" for --train: --train-header and so on.
  void declare(Subcommand& subcommand, const std::string& other = "");
  /// To `own`, or else to `in`. Refuses the options if they were given and there is neither.
  void apply_to(std::optional<Source>& own, std::optional<Source>* in) const;

 private:
  TableChoice choice_;
  std::string other_;
};

/// Where a job runs, and where its result goes.
struct RunOptions {
  Context context;
  Output output{.out = "-"};
  TableOptions table, other_table;

  /// Ends under the heading "Output", to which the subcommand may add. `shard_items` is what
  /// --shard divides, such as "queries"; without it, --shard is refused.
  void declare(Subcommand& subcommand, const std::string& shard_items = "");
  /// That heading alone.
  void declare_output(Subcommand& subcommand);
  /// Calls `solve` with a log and a progress bar, and logs the summary.
  int run(const CommandLine& program, const std::function<Result()>& solve);
};

template <class Job>
struct JobOptions : RunOptions {
  Job job;
};

/// Declares a subcommand that solves a Job. The options live as long as the program.
template <class Job>
std::pair<Subcommand, JobOptions<Job>&> add_job(CommandLine& program, const std::string& name,
                                                const std::string& summary) {
  const auto options = std::make_shared<JobOptions<Job>>();
  const auto run = [&program, options] {
    Job& job = options->job;
    // Beside the first side's own option, --in gives the second.
    if constexpr (requires { job.query; }) {
      options->table.apply_to(job.query, &job.in);
      options->other_table.apply_to(job.train, job.query ? &job.in : nullptr);
      if constexpr (requires { job.more_train; }) {
        for (Source& source : job.more_train) source.table = job.train.value().table;
      }
    } else if constexpr (requires { job.a; }) {
      options->table.apply_to(job.a, &job.in);
      options->other_table.apply_to(job.b, job.a ? &job.in : nullptr);
    } else if constexpr (requires { job.in; }) {
      options->table.apply_to(job.in, nullptr);
    }
    return options->run(program,
                        [&]() -> Result { return solve(options->context, job, options->output); });
  };
  return {program.add(name, summary, run), *options};
}

}  // namespace gpudist::app
