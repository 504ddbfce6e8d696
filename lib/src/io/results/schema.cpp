#include "io/results/schema.hpp"

#include <algorithm>

#include "io/files/table_choice.hpp"

namespace gpudist::io {
namespace {

const std::vector<Schema>& schemas() {
  using enum Field::Kind;
  using enum Schema::Lines;
  const Field pairs{"pairs", "a,b", kIndex};
  const Field pose{"pose", kPose2d, kNumber, kPose3d};
  const Field cost{"cost", "cost"};
  const Field distance{"distance", "distance"};
  // clang-format off
  static const std::vector<Schema> all{
      {"report", kRows, "", {{"", "tensor,shape,type", kName},
                             {"", "groups,zero_groups,elements,zero_elements", kIndex},
                             {"", "norm_min,norm_q25,norm_median,norm_q75,norm_max,penalty"}}},
      {"match2nn", kMatchedRows, "query", {{"match", "train", kIndex},
                                           {"distance", "distance,second_distance"}}},
      {"featmatch", kMatches, "", {{"pairs", "image_a,image_b", kName},
                                   {"matches", "index_a,index_b", kIndex}, distance}},
      {"featmatch", kRows, "", {{"correspondence", "", kIndex}}},
      {"knn", kLists, "query,rank", {{"offsets", "", kIndex}, {"index", "train", kIndex}, distance}},
      {"knn", kCells, "query,rank", {{"index", "train", kIndex}, distance}},
      {"pairwise", kCells, "query,train", {distance}},
      {"expdist", kRows, "", {pairs, cost}},
      {"expdist", kUpperCells, "a,b", {cost}},
      {"expdist", kRows, "pose", {cost, {"gradient", "d_angle,d_tx,d_ty", kNumber,
                                         "d_rx,d_ry,d_rz,d_tx,d_ty,d_tz"}}},
      {"register", kRows, "", {pairs, pose, cost}},
      {"fuse", kRows, "set", {pose, {"inlier", "inlier", kIndex}, {"fit", "fit"},
                              {"names", "name", kName}, {"class", "class", kIndex, "", "classes"}}},
      {"lasso", kRows, "group", {{"norms", "norm"}}},
      // What no table of ours shows, and what other programs' results have.
      {"", kRows, "index", {{"offsets", "", kIndex}, {"labels", "", kIndex}, {"mask", "", kIndex},
                            {"matches0", "", kIndex}, {"geometry", "", kIndex},
                            {"row", "row", kIndex}, {"", "label", kName}}}};
  // clang-format on
  return all;
}

}  // namespace

bool has_schema(std::string_view subcommand) {
  return std::ranges::count(schemas(), subcommand, &Schema::subcommand) > 0;
}

const Schema* schema_of(std::string_view subcommand, const Block& datasets) {
  const auto found = std::ranges::find_if(schemas(), [&](const Schema& schema) {
    const auto first = std::ranges::find(datasets.datasets, schema.fields[0].dataset, &Array::name);
    return schema.subcommand == subcommand && first != datasets.datasets.end() &&
           (schema.lines != Schema::kUpperCells || first->shape.size() == 2);
  });
  return found != schemas().end() ? &*found : nullptr;
}

Field::Kind kind_of_dataset(std::string_view name) {
  for (const Schema& schema : schemas()) {
    const auto field = std::ranges::find(schema.fields, name, &Field::dataset);
    // A dataset holds names by their numbers.
    if (field != schema.fields.end() && field->kind != Field::kNumber) return Field::kIndex;
  }
  return Field::kNumber;
}

Field::Kind kind_of_column(const std::string& key) {
  const auto has_key = [&](std::string_view titles) {
    return std::ranges::count(split(titles, ','), key, header_key) > 0;
  };
  for (const Schema& schema : schemas()) {
    if (has_key(schema.places)) return Field::kIndex;
    const auto field = std::ranges::find_if(schema.fields, has_key, &Field::titles);
    if (field != schema.fields.end()) return field->kind;
  }
  return Field::kNumber;
}

std::vector<std::string> report_titles() {
  const std::vector<Field>& fields = schemas()[0].fields;
  return split(concat(fields[0].titles, ',', fields[1].titles, ',', fields[2].titles), ',');
}

}  // namespace gpudist::io
