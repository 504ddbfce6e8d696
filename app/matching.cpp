#include "subcommands.hpp"

namespace gpudist::app {
namespace {

UnitDecimal as_ratio(const std::string& text) {
  const std::optional<UnitDecimal> ratio = UnitDecimal::parse(text);
  if (!ratio || ratio->units == 0)
    throw InputError("expected a decimal above 0 and at most 1, such as 0.8");
  return *ratio;
}

UnitDecimal as_ratio_of_confidence(const std::string& text) {
  const std::optional<UnitDecimal> confidence = UnitDecimal::parse(text);
  if (!confidence || confidence->units == UnitDecimal::kOne) {
    throw InputError("expected a decimal from 0 to below 1, such as 0.2");
  }
  return UnitDecimal::of_units(UnitDecimal::kOne - confidence->units);
}

void declare_matching(Subcommand& subcommand, std::optional<MatchMetric>& metric,
                      MatchTests& tests) {
  const auto as_metric = one_of<MatchMetric>(
      {{"hamming", MatchMetric::hamming}, {"bits", MatchMetric::hamming}, {"l2", MatchMetric::l2}});
  subcommand.heading("Matching (d1 is the best distance, d2 the second best)")
      .option("--metric", "NAME", into(metric, as_metric),
              "l2 (default for floats and SIFT), or hamming or bits (for booleans and for\n"
              "unsigned rows of 16, 32, 61 or 64 bytes)")
      .option("--threshold", "T", into(tests.threshold, as_number),
              "Accept if d2 - d1 > T (5 for hamming, if no test is given)")
      .option("--ratio", "R", into(tests.ratio, as_ratio),
              "Accept if d1 < R * d2 (0.8 for l2, if no test is given)")
      .option("--confidence", "C", into(tests.ratio, as_ratio_of_confidence),
              "The same as --ratio 1-C")
      .option("--max-distance", "D", into(tests.max_distance, as_non_negative), "Accept if d1 <= D")
      .flag("--mutual", tests.mutual,
            "Accept only if the reverse search agrees too, by the same tests")
      .flag("--nearest", tests.nearest, "Turn the default threshold or ratio off")
      .excludes("--ratio", {"--confidence"});
}

}  // namespace

void add_match2nn(CommandLine& program) {
  auto [subcommand, options] = add_job<Match2nn>(
      program, "match2nn", "Match each query descriptor to its nearest training descriptor");
  Match2nn& job = options.job;
  subcommand.heading(kInputHeading)
      .source("--in", job.in, "An HDF5 file or group with datasets query (or test) and train")
      .source("--query", job.query, "The queries: HDF5, MATLAB, .npy or CSV")
      .source("--train", job.train, "The training set")
      .flag("--transpose", job.transpose, "Read columns as descriptors");
  options.table.declare(subcommand);
  options.other_table.declare(subcommand, "train");
  declare_matching(subcommand, job.metric, job.tests);
  options.declare(subcommand, "queries");
  subcommand.flag("--all", job.all, "In CSV, list unmatched queries too, with train -1")
      .examples({"gpudist match2nn --in descriptors.h5",
                 "gpudist match2nn --query q.h5:/orb --train t.npy --ratio 0.8 --mutual --out m.h5",
                 "gpudist match2nn --in huge.h5 --memory-limit 2G --out huge.h5:/matches"});
}

void add_featmatch(CommandLine& program) {
  auto [subcommand, options] = add_job<Featmatch>(
      program, "featmatch", "Match the descriptors of every image against every other image");
  Featmatch& job = options.job;
  subcommand.heading("Input (a source is FILE or FILE:/group)")
      .source("--in", job.in,
              "HDF5 with descriptors and offsets, with a dataset per image or from hloc; or a "
              "COLMAP database")
      .source("--train", job.train,
              "A second collection: match each image of --in with each of these")
      .source("--pairs", job.pairs,
              "Match only these: two image names on each line, the query first", "FILE")
      .option("--sequential", "N", into(job.sequential, as_count),
              "Match each image with the N that follow it")
      .option("--top", "K", into(job.top, as_count),
              "Match each image with the K most alike by --global")
      .source("--global", job.global,
              "A global descriptor for each image: a row each, or hloc's file")
      .flag(
          "--transpose", [&job] { job.transpose = true; }, "Read columns as descriptors")
      .flag(
          "--no-transpose", [&job] { job.transpose = false; },
          "Read rows, where hloc's layout leaves it open")
      .excludes("--transpose", {"--no-transpose"});
  declare_matching(subcommand, job.metric, job.tests);
  subcommand
      .option("--rule", "NAME",
              into(job.rule, one_named<Featmatch::Rule>(std::array{"hloc", "colmap"})),
              "hloc or colmap: rank by dot product and decide as that program does")
      .excludes("--rule", {"--metric", "--threshold", "--nearest"});
  subcommand.heading("Geometric verification")
      .flag("--verify", job.verify,
            "Keep only matches that agree with a fundamental matrix or a homography.\n"
            "--out FILE.db, which adds to COLMAP's database, implies it")
      .option("--max-error", "PX", into(job.max_error, as_positive), "Of an inlier (default 4)")
      .option("--min-inliers", "N", into(job.min_inliers, as_count),
              "A pair with fewer has no matches (default 15)")
      .source("--keypoints", job.keypoints,
              "x and y for each descriptor (default: the input's own)")
      .source("--train-keypoints", job.train_keypoints, "The same for --train");
  options.declare(subcommand, "pairs");
  subcommand
      .option("--image", "FILE", into(job.image, as_text),
              "Draw a PNG: the matches of a single pair, or which images are connected")
      .option("--layout", "NAME", into(job.layout, one_named<MatchLayout>(kMatchLayouts)),
              "plain (default), correspondence, or the match file of hloc, imc or colmap (text)")
      .examples(
          {"gpudist featmatch --in features.h5 --mutual --out matches.h5",
           "gpudist featmatch --in feats.h5 --pairs pairs.txt --rule hloc --ratio 0.8 --layout "
           "hloc --out matches.h5",
           "gpudist featmatch --in database.db --rule colmap --out database.db"});
}

}  // namespace gpudist::app
