#include "subcommands.hpp"

namespace gpudist::app {
namespace {

std::string metric_help() {
  constexpr std::size_t kWidth = 68;
  std::vector<std::string> lines{
      "euclidean (default), another metric, or an expression over them,",
      "sum(E) and largest(E) of x, y, w, and column ranges [from:to]:", ""};
  for (const auto& [name, alias] : metric_names()) {
    const std::string entry = concat(name, alias.empty() ? "" : "|", alias, " ");
    if (lines.back().size() + entry.size() > kWidth) lines.emplace_back();
    lines.back() += entry;
  }
  return join(lines, "\n");
}

/// Any other text may be an expression, which is compiled once the columns are known.
std::string as_metric(const std::string& text) {
  if (!text.empty()) return text;
  std::vector<std::string> names;
  for (const auto& [name, alias] : metric_names()) names.push_back(name.substr(0, name.find('(')));
  throw UnknownWord(names);
}

/// Ends under the heading "Output".
template <class Job>
void declare_distances(const CommandLine& program, Subcommand& subcommand, JobOptions<Job>& options,
                       const std::string& default_precision) {
  Job& job = options.job;
  subcommand.heading(kInputHeading)
      .source("--in", job.in, "One matrix for both sides, or HDF5 with query (or test) and train")
      .source("--query", job.query, "The queries: HDF5, .npy, .npz, .fvecs, safetensors or CSV")
      .repeatable(
          "--train", "SOURCE",
          [&](const std::string& text) {
            const Source source = program.open(text);
            job.train ? job.more_train.push_back(source) : void(job.train = source);
          },
          "The training set; if repeated, the rows of each in turn")
      .flag("--transpose", job.transpose, "Read columns as rows");
  options.table.declare(subcommand);
  options.other_table.declare(subcommand, "train");
  subcommand.heading("Metric")
      .option("--metric", "EXPR", into(job.metric, as_metric), metric_help())
      .source("--weights", job.weights, "One weight for each column")
      .option("--packed", "yes|no", into(job.packed, as_yes_or_no),
              "Whether integers are packed bits, for hamming and the boolean metrics")
      .flag("--degrees", job.degrees, "Latitude and longitude are in degrees, for haversine");
  options.declare(subcommand, "queries");
  const auto as_precision =
      one_of<ScalarType>({{"float32", ScalarType::float32}, {"float64", ScalarType::float64}});
  subcommand.option("--precision", "TYPE", into(job.precision, as_precision),
                    "float32 or float64 (default: " + default_precision + ")");
}

}  // namespace

void add_pairwise(CommandLine& program) {
  auto [subcommand, options] = add_job<Pairwise>(
      program, "pairwise", "Compute the distance of every query to every training row");
  declare_distances(program, subcommand, options, "float64 for float64 or CSV input");
  subcommand
      .flag("--condensed", options.job.condensed, "Each pair of one matrix once, in pdist's order")
      .examples({"gpudist pairwise --in x.csv --metric cosine",
                 "gpudist pairwise --in x.h5 --metric correlation --weights w.csv --out d.h5",
                 "gpudist pairwise --query a.npy --train b.npy --metric 'sum(abs(x-y)^1.5)'"});
}

void add_knn(CommandLine& program) {
  auto [subcommand, options] =
      add_job<Knn>(program, "knn", "Find each query's k nearest training rows, exactly");
  declare_distances(program, subcommand, options, "float64; ranking is always in float64");
  subcommand.heading("Neighbours")
      .option("-k", "K", into(options.job.k, as_count),
              "How many for each query (default: 10, or all in the radius)")
      .option("--radius", "R", into(options.job.radius, as_number),
              "Only the rows at most this far")
      .flag("--exclude-self", options.job.exclude_self,
            "With one matrix, leave each row out of its own list")
      .examples({"gpudist knn --in x.csv -k 5 --exclude-self",
                 "gpudist knn --query q.fvecs --train a.fvecs --train b.fvecs --radius 0.5",
                 "gpudist knn --in a.h5 --metric '2*correlation[0:64] + 0.5*euclidean[64:67]'",
                 "gpudist knn --in a.h5 --metric 'sqrt(sum(w*(x-y)^2))' --weights a.h5:/w"});
}

}  // namespace gpudist::app
