#pragma once

// A call for each job. A job's fields are the options of its subcommand, with the same defaults,
// and a result's are its HDF5 datasets; the manual's page on each says what they mean.
//
// solve() throws InputError for bad input, naming fields as `field`, and SystemError if the machine
// fails it.

#include "gpudist/problems/overlap.hpp"
#include "gpudist/result.hpp"

namespace gpudist {

enum class MatchMetric { hamming, l2 };

/// What a nearest neighbour, at d1 with the runner-up at d2, must pass to be a match. Without any
/// of the first three, Hamming has `threshold` 5 and L2 has `ratio` 0.8, unless `nearest` is set.
struct MatchTests {
  std::optional<double> threshold;     ///< d2 - d1 > threshold
  std::optional<UnitDecimal> ratio;    ///< d1 < ratio * d2
  std::optional<double> max_distance;  ///< d1 <= max_distance
  bool mutual = false;                 ///< the reverse search agrees, by the same tests
  bool nearest = false;
};

/// The two nearest training descriptors of each query, and whether the nearest is a match.
struct Match2nn {
  std::optional<Source> in, query, train;  ///< `in` holds both sides
  bool transpose = false;
  std::optional<MatchMetric> metric;
  MatchTests tests;
  bool all = false;  ///< CSV lists unmatched queries too
};

struct Matches : Result {
  Array match = (*this)["match"], index = (*this)["index"], distance = (*this)["distance"];
};

Matches solve(Context& context, Match2nn job, const Output& output = {});

/// The matches of every image with every other, with those of `train`, or in the given `pairs`.
struct Featmatch {
  enum class Rule { hloc, colmap };

  std::optional<Source> in, train;
  std::optional<Source> pairs;  ///< a list of names or, in memory, P x 2 numbers
  std::optional<bool> transpose;
  std::optional<MatchMetric> metric;
  MatchTests tests;
  std::optional<Rule> rule;
  MatchLayout layout = MatchLayout::plain;

  std::optional<Index> sequential;  ///< pairs each image with so many that follow it
  std::optional<Index> top;         ///< and with so many whose `global` descriptors are most alike
  std::optional<Source> global;

  bool verify = false;  ///< `max_error`, `min_inliers` and a database as `out` imply it
  std::optional<double> max_error;
  std::optional<Index> min_inliers;
  std::optional<Source> keypoints, train_keypoints;
  std::optional<std::string> image;  ///< a PNG file to draw
};

struct ImageMatches : Result {
  Array pairs = (*this)["pairs"], offsets = (*this)["offsets"], matches = (*this)["matches"],
        distance = (*this)["distance"], correspondence = (*this)["correspondence"],
        geometry = (*this)["geometry"], model = (*this)["model"];
};

ImageMatches solve(Context& context, Featmatch job, const Output& output = {});

/// The k nearest training rows of each query, or those within a radius.
struct Knn {
  std::optional<Source> in, query, train;  ///< `in` holds both sides, or one matrix that is both
  std::vector<Source> more_train;          ///< their rows follow those of `train`
  bool transpose = false;
  std::optional<Index> k;  ///< 10, or with a radius, all
  std::optional<double> radius;
  bool exclude_self = false;
  std::optional<std::string> metric;  ///< a name or an expression
  std::optional<Source> weights;
  std::optional<bool> packed;
  bool degrees = false;
  std::optional<ScalarType> precision;
};

/// With a radius, query i has the entries from offsets[i] to offsets[i + 1] - 1.
struct Neighbours : Result {
  Array index = (*this)["index"], distance = (*this)["distance"], offsets = (*this)["offsets"];
};

Neighbours solve(Context& context, const Knn& job, const Output& output = {});

/// A training set that is read, prepared and packed once, and stays in the memory of the back end
/// that the context chooses. One thread may use it at a time.
class KnnIndex {
 public:
  /// Takes the job's training set and its metric. It keeps a copy of the rows.
  KnnIndex(Context& context, const Knn& job);

  /// Gives what solve() does. The job sets only `query`, `transpose`, `k`, `radius` and
  /// `precision`.
  Neighbours knn(Context& context, const Knn& job, const Output& output = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The distance of every query to every training row.
struct Pairwise {
  std::optional<Source> in, query, train;
  std::vector<Source> more_train;
  bool transpose = false;
  bool condensed = false;
  std::optional<std::string> metric;
  std::optional<Source> weights;
  std::optional<bool> packed;
  bool degrees = false;
  std::optional<ScalarType> precision;
};

struct Distances : Result {
  Array distance = (*this)["distance"];
};

Distances solve(Context& context, const Pairwise& job, const Output& output = {});

/// The names of the metrics, each with its other name or "". That of `minkowski` ends in "(p)".
std::vector<std::pair<std::string, std::string>> metric_names();

/// How to read points. Sigmas are standard deviations, in the unit that the points end up in.
struct PointOptions {
  std::optional<double> sigma;    ///< replaces the input's uncertainties
  std::optional<double> sigma_z;  ///< replaces the axial ones
  std::optional<double> min_sigma, max_sigma;
  std::optional<double> pixel_size;  ///< in nm
  std::optional<std::string> group_by;
  bool ignore_z = false;
  bool pool = false;  ///< all the sets of an input are one
};

/// One set or a collection, as the jobs read it: `points`, `offsets`, `scale` (variances) or
/// `covariance`, and the file's other columns. The attribute `units` names their unit.
Result read_points(Context& context, Source source, const PointOptions& options = {});

struct CostOptions {
  std::optional<Formula> formula;
  std::optional<double> width;
  Normalization normalize = Normalization::none;
  Precision precision = Precision::float64;
  bool dense = false;
};

/// The overlap of two point sets under each of some poses, or of every pair of a collection.
struct Expdist {
  std::optional<Source> in, a, b, poses;
  bool gradient = false;
  PointOptions points;
  CostOptions cost;
};

struct Costs : Result {
  Array cost = (*this)["cost"], gradient = (*this)["gradient"], pairs = (*this)["pairs"];
};

Costs solve(Context& context, Expdist job, const Output& output = {});

/// The pose that best lays one point set on another, for every pair.
struct Register {
  std::optional<Source> in, a, b, pairs;
  double effort = 1;
  PointOptions points;
  CostOptions cost;
};

struct Alignments : Result {
  Array pairs = (*this)["pairs"], pose = (*this)["pose"], cost = (*this)["cost"];
};

Alignments solve(Context& context, Register job, const Output& output = {});

/// The particles in a whole field of localizations.
struct Pick {
  std::optional<Source> in;
  std::optional<double> diameter;    ///< of a particle; without it, the data tell
  std::optional<std::string> image;  ///< a PNG file to draw
  PointOptions points;
};

/// Its datasets are a collection, which `Fuse` takes as its `in`.
struct Picks : Result {
  Array points = (*this)["points"], offsets = (*this)["offsets"], sigma = (*this)["sigma"],
        covariance = (*this)["covariance"], row = (*this)["row"], centre = (*this)["centre"];
};

Picks solve(Context& context, Pick job, const Output& output = {});

/// The last two are other programs' files of localizations.
enum class PointLayout { plain, picasso, thunderstorm };
inline constexpr std::array kPointLayouts{"plain", "picasso", "thunderstorm"};

/// The particles of a collection, sorted into structures, each of which gets one frame.
struct Fuse {
  std::optional<Source> in, registration;
  std::optional<int> symmetry, classes;  ///< without them, the data tell
  double effort = 1;
  std::optional<std::string> image;  ///< a PNG file to draw
  PointLayout layout = PointLayout::plain;
  PointOptions points;
};

/// The last three are those of class 0. Another's are named like "classes/1/resolution".
struct FusedPoints : Result {
  Array pose = (*this)["pose"], inlier = (*this)["inlier"], fit = (*this)["fit"],
        class_of = (*this)["class"], points = (*this)["points"], offsets = (*this)["offsets"],
        sigma = (*this)["sigma"], covariance = (*this)["covariance"],
        resolution = (*this)["resolution"], frc = (*this)["frc"], symmetry = (*this)["symmetry"];
};

FusedPoints solve(Context& context, Fuse job, const Output& output = {});

/// The norms of groups of weights, and new weights that are shrunk or pruned by them.
struct Lasso {
  std::optional<Source> in;        ///< a matrix or a model
  std::string groups = "columns";  ///< or rows, channels or block:RxC; `labels` wins over it
  std::optional<Source> labels;
  std::vector<std::string> select, exclude;
  std::optional<int> output_axis;
  bool weigh_by_size = false;
  double lambda = 1;
  bool broadcast = false;
  bool gradient = false;
  bool prox = false;
  std::optional<double> l1;
  std::optional<UnitDecimal> prune;
  bool report = false;  ///< prints a CSV row for each tensor
  std::optional<double> zero_below;
  std::optional<std::string> out_model;
};

/// These are for one matrix. A model's datasets are named after its tensors, as
/// "conv1.weight/norms".
struct GroupNorms : Result {
  Array norms = (*this)["norms"], penalty = (*this)["penalty"], mask = (*this)["mask"],
        labels = (*this)["labels"], broadcast = (*this)["broadcast"],
        gradient = (*this)["gradient"], weights = (*this)["weights"];
};

GroupNorms solve(Context& context, Lasso job, const Output& output = {});

}  // namespace gpudist
