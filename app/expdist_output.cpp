#include "expdist_output.hpp"

#include <algorithm>
#include <array>

#include "merge.hpp"

namespace gpudist::app {
namespace {

void merge_poses(const Merge& merge) {
  const io::Part& part = merge.parts[0];
  const bool has_gradient = part.datasets.contains("gradient");
  const int columns = gradient_columns(static_cast<int>(part.integer("dimensions")));
  merge.stack(pose_cost_header(has_gradient ? columns : 0),
              [&](const io::PartBlock& block, Index row, io::CsvWriter& csv) {
                csv.field(block.items.first + row);
                block.at("cost").print(row, csv);
                if (has_gradient) block.at("gradient").print(row, csv);
                csv.end_row();
              });
}

/// Fills `band`, whose first row is row `first` of the matrix, in one pass over the parts.
void gather_band(const Merge& merge, Index first, MatrixView<double> band) {
  const auto store = [&](Index row, Index column, double cost) {
    if (row >= first && row < first + band.rows) band.row(row - first)[column] = cost;
  };
  io::for_each_block(merge.parts, merge.reading, [&](const io::PartBlock& block) {
    const std::span<const Index> pairs = block.at("pairs").indices(2);
    const std::span<const double> cost = block.at("cost").doubles(1);
    for (Index i = 0; i < block.items.count; ++i) {
      const Index a = pairs[2 * i];
      const Index b = pairs[2 * i + 1];
      if (a < 0 || a > b || b >= band.columns) {
        block.part.refuse_damaged(concat("has the impossible pair (", a, ", ", b, ")"));
      }
      store(a, b, cost[i]);
      store(b, a, cost[i]);
    }
  });
}

void merge_matrix(const Merge& merge) {
  const io::Part& part = merge.parts[0];
  const Index sets = part.integer("shard_sets");
  if (sets < 0 || sets > kMostSets || sets * (sets + 1) / 2 != part.items()) {
    part.refuse_damaged(concat("claims ", part.items(), " pairs of ", counted(sets, "set")));
  }
  merge.job.open_output({});
  io::Hdf5Result& result = *merge.job.hdf5();
  result.create("cost", ScalarType::float64, {sets, sets});
  std::vector<double> band;
  for (Index first = 0, rows = 0; first < sets; first += rows) {
    rows = std::clamp<Index>(merge.memory_limit / 2 / (sets * kBytesOf<double>), 1, sets - first);
    band.resize(rows * sets);
    gather_band(merge, first, {band.data(), rows, sets});
    result.write<double>("cost", first, band);
  }
}

}  // namespace

std::vector<std::string> pose_cost_header(Index gradient_columns) {
  const char* derivatives =
      gradient_columns == 3 ? ",d_angle,d_tx,d_ty" : ",d_rx,d_ry,d_rz,d_tx,d_ty,d_tz";
  return split(concat("pose,cost", gradient_columns > 0 ? derivatives : ""), ',');
}

void write_pose_costs(Index first_pose, std::span<const double> cost,
                      MatrixView<const double> gradient, Job& job) {
  const PhaseTimer timer(job.timings().write);
  const Index poses = std::ssize(cost);
  if (io::Hdf5Result* result = job.hdf5()) {
    result->create("cost", ScalarType::float64, {poses});
    result->write("cost", 0, cost);
    if (gradient.columns == 0) return;
    result->create("gradient", ScalarType::float64, {poses, gradient.columns});
    result->write("gradient", 0, std::span(gradient.data, gradient.size()));
    return;
  }
  io::CsvWriter& csv = *job.csv();
  for (Index pose = 0; pose < poses; ++pose) {
    csv.field(first_pose + pose);
    csv.field(cost[pose]);
    for (Index i = 0; i < gradient.columns; ++i) csv.field(gradient.row(pose)[i]);
    csv.end_row();
  }
}

std::vector<std::string> pair_cost_header() { return {"a", "b", "cost"}; }

void write_pair_costs(const PairList& pairs, std::span<const double> cost, Index sets, Job& job) {
  const PhaseTimer timer(job.timings().write);
  io::Hdf5Result* result = job.hdf5();
  if (result != nullptr) {
    result->attribute("shard_sets", sets);
    result->create("cost", ScalarType::float64, {pairs.size()});
    result->write("cost", 0, cost);
    result->create_growing("pairs", ScalarType::int64, {2});
  }
  for (Index i = 0; i < pairs.size(); ++i) {
    const auto [a, b] = pairs[i];
    if (result != nullptr) {
      result->append<Index>("pairs", std::array<Index, 2>{a, b});
    } else {
      job.csv()->row(a, b, cost[i]);
    }
  }
}

void write_cost_matrix(std::span<const double> cost, Index sets, Job& job) {
  const PhaseTimer timer(job.timings().write);
  job.hdf5()->create("cost", ScalarType::float64, {sets, sets});
  job.hdf5()->write("cost", 0, cost);
}

void merge_expdist(const Merge& merge) {
  if (!merge.parts[0].datasets.contains("pairs")) return merge_poses(merge);
  if (merge.job.destination().format == io::Destination::Format::hdf5) return merge_matrix(merge);
  merge.stack(pair_cost_header(), print_datasets({"pairs", "cost"}));
}

}  // namespace gpudist::app
