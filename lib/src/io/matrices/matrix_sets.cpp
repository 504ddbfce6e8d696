#include "io/matrices/matrix_sets.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_scope.hpp"
#include "io/records/record.hpp"
#include "io/results/stored_results.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

struct Side {
  std::string option;
  std::vector<std::string> default_names;
  std::optional<Source> own_source;
};

/// ann-benchmarks stores a sparse set as one long vector, beside the lengths of its rows.
void refuse_sparse(const Hdf5Object& root, const Hdf5Object& dataset) {
  const std::size_t slash = dataset.path().rfind('/');
  const std::string sizes =
      dataset.path().substr(0, slash) + "/size_" + dataset.path().substr(slash + 1);
  if ((sizes.ends_with("/size_train") || sizes.ends_with("/size_test")) && root.find(sizes)) {
    throw InputError(dataset.name(), " is a sparse ann-benchmarks set (it has ", sizes,
                     "), not a matrix; use a dense set");
  }
}

Hdf5Object find_dataset(const Hdf5Object& start, const Side& side) {
  if (start.is_dataset()) return start;
  for (const std::string& name : side.default_names) {
    std::optional<Hdf5Object> found = start.find(name);
    if (found && found->is_dataset()) return std::move(*found);
  }
  if (side.own_source) {
    const std::vector<Hdf5Object> datasets = search_datasets(start);
    if (datasets.size() == 1) return datasets[0];
  }
  throw InputError(start.name(), " has no dataset /", join(side.default_names, " or /"), "; ",
                   contents_text(start), "; name one with ", side.option, " ", start.file_name(),
                   ":/path, or ask `info()` what can read it");
}

Record find_variable(const Record& start, const Side& side) {
  for (const std::string& name : side.default_names) {
    if (std::optional<Record> found = start.find(name)) return std::move(*found);
  }
  if (side.own_source || !start.member) return start;
  throw InputError(start.name, " has no variable ", join(side.default_names, " or "), "; ",
                   start.contents_or_shape(), "; name one with ", side.option, " FILE:/variable");
}

/// A frame beside the two default ones has no say.
std::optional<Hdf5Object> frame_for(const Hdf5Object& start, const Side& side) {
  for (const std::string& name :
       start.is_dataset() ? std::vector<std::string>() : side.default_names) {
    if (const std::optional<Hdf5Object> named = start.find(name)) return find_frame(*named);
  }
  return side.own_source ? find_frame(start) : std::nullopt;
}

/// `stated_metric` is set if the file is from ann-benchmarks.
MatrixSource open_side(const Side& side, const DescriptorSources& sources,
                       std::optional<std::string>& stated_metric) {
  const std::optional<Source>& source = side.own_source ? side.own_source : sources.in;
  if (!source) {
    throw InputError("no input for ", side.option, "; give `in` FILE, or `query` and `train`");
  }
  const auto refuse_for_both_sides = [&](const std::string& name) {
    if (sources.query || sources.train) return;
    throw InputError(name, " is one matrix, but `in` needs a file or group with /query and ",
                     "/train; name two matrices with `query` and `train`");
  };
  const bool transpose = sources.transpose;
  const InputFile file = open_input(*source);
  if (has_variables(file)) {
    const Record start = open_record(file, source->path);
    if (start.numbers) refuse_for_both_sides(start.name);
    return chosen_part(record_matrix(find_variable(start, side), transpose), file.table, transpose);
  }
  if (file.kind != FileKind::hdf5) {
    if (file.kind != FileKind::other) refuse_for_both_sides(file.name);
    return chosen_part(open_matrix(file, transpose), file.table, transpose);
  }
  const Hdf5Object root(file);
  const Hdf5Object start = root.at(source->path);
  if (start.is_dataset()) refuse_for_both_sides(start.name());
  if (const auto frame = frame_for(start, side)) return frame_matrix(*frame, file.table, transpose);
  const Hdf5Object dataset = find_dataset(start, side);
  refuse_sparse(root, dataset);
  if (const auto stated = root.text_attribute("distance")) stated_metric = stated;
  return chosen_part(hdf5_matrix(dataset, transpose), file.table, transpose);
}

/// What is saved for a picture without features, such as numpy.array([]), has no real width or
/// type. Nor has a header alone, which does not show what columns hold text.
bool is_shapeless(const MatrixSource& set) {
  return set.rows.rows == 0 && (set.is_vector || set.is_text || set.columns == 0);
}

void adopt_layout(MatrixSource& empty, const MatrixSource& other) {
  const bool has_model = other.columns > 0 && (other.is_text || !is_shapeless(other));
  empty.type = has_model ? other.type : ScalarType::uint8;
  empty.columns = has_model ? other.columns : 1;
  empty.rows.row_bytes = empty.columns * bytes_of(empty.type);
  empty.is_vector = false;
  empty.header = other.header;
}

void turn_into_one_row(MatrixSource& vector) {
  const RowSource column = vector.rows;
  vector.is_vector = false;
  vector.columns = column.rows;
  vector.rows = {1, column.rows * column.row_bytes,
                 [column](Index /*first*/, Index count, std::uint8_t* out) {
                   column.read(0, count * column.rows, out);
                 }};
}

void settle_shape(MatrixSource& set, const MatrixSource& other) {
  if (is_shapeless(set)) {
    adopt_layout(set, other);
  } else if (set.is_vector && !other.is_vector && set.rows.rows == other.columns) {
    turn_into_one_row(set);
  } else if (set.columns == 0) {
    throw InputError(set.name, " (", shape_and_type(set),
                     ") has no columns; each row must hold one descriptor");
  }
}

[[noreturn]] void refuse_widths(const DescriptorSets& sets, bool transpose) {
  const auto& [query, train] = sets;
  std::string remedy = "both sets must come from the same kind of descriptor";
  if (query.rows.rows == train.rows.rows) {
    remedy = transpose ? "they would fit without `transpose`"
                       : "if each column is a descriptor, add `transpose`";
  } else if (query.rows.rows == train.columns || query.columns == train.rows.rows) {
    remedy = "one seems to be transposed; save both the same way, since `transpose` turns both";
  }
  throw InputError("unequal widths: ", query.name, " is ", shape_and_type(query), " and ",
                   train.name, " is ", shape_and_type(train),
                   transpose ? " after `transpose`; " : "; ", remedy);
}

/// How well an array suits as a file's one matrix. MATLAB's vectors have two axes.
int suitability(const std::string& path, const Shape& shape) {
  const std::string name = path.substr(path.rfind('/') + 1);
  if (name == "query" || name == "test" || name == "train") return 2;
  if (shape.size() != 2) return 0;
  return std::ranges::count(shape, 1) == 0 ? 2 : 1;
}

/// Empty if there is a tie.
template <class Array, class Score>
std::optional<Array> best_of(const std::vector<Array>& arrays, Score score) {
  std::vector<int> scores(arrays.size());
  std::ranges::transform(arrays, scores.begin(), score);
  const auto best = std::ranges::max_element(scores);
  if (best == scores.end() || std::ranges::count(scores, *best) > 1) return std::nullopt;
  return arrays[best - scores.begin()];
}

/// Queries beside a matrix of another name are not meant as both sides, so `in` takes only `train`.
Side lone_side(const DescriptorSources& sources) {
  if (sources.in) return {"`in`", {"train"}, sources.in};
  if (sources.query) return {"`query`", {"query", "test", "train"}, sources.query};
  return {"`train`", {"train", "query", "test"}, sources.train};
}

template <class Group>
bool names_both_sets(const Group& start, const Side& side) {
  return side.option == "`in`" && (start.find("query") || start.find("test")) &&
         start.find("train");
}

Hdf5Object only_matrix(const Hdf5Object& start, const Side& side) {
  if (start.is_dataset()) return start;
  const auto best = best_of(search_datasets(start), [](const Hdf5Object& dataset) {
    return suitability(dataset.path(), describe(dataset).shape);
  });
  return best ? *best : find_dataset(start, side);
}

Record only_matrix(const Record& start, const Side& side) {
  const auto best = best_of(start.variables, [&](const std::string& name) {
    const Record variable = start.at(name);
    return variable.matrix ? suitability(name, variable.shape) : 0;
  });
  return best ? start.at(*best) : find_variable(start, side);
}

DistanceSets as_both_sides(MatrixSource matrix, std::optional<std::string> stated_metric = {}) {
  settle_shape(matrix, MatrixSource(matrix));
  return {{matrix, matrix}, true, std::move(stated_metric)};
}

DistanceSets open_two_sets(const DescriptorSources& sources) {
  if (sources.query || sources.train) {
    const Source in = sources.in.value_or(Source{});
    refuse_shared_pipe(sources.query.value_or(in), sources.train.value_or(in));
  }
  DistanceSets found;
  auto& [query, train] = found.sets;
  query = open_side({"`query`", {"query", "test"}, sources.query}, sources, found.stated_metric);
  train = open_side({"`train`", {"train"}, sources.train}, sources, found.stated_metric);
  settle_shape(query, train);
  settle_shape(train, query);
  const std::optional<std::vector<Index>> order =
      match_by_name(query.header, query.name, train.header, train.name,
                    "rename columns, or pair them in order with `columns` and `train_columns`");
  if (order) train = with_columns(train, *order);
  if (query.header.names.empty() && query.columns == train.columns) query.header = train.header;
  if (query.columns != train.columns && !fit_as_bits(query, train)) {
    refuse_widths(found.sets, sources.transpose);
  }
  return found;
}

}  // namespace

DistanceSets open_distance_sets(const DescriptorSources& sources) {
  const auto& [in, query, train, transpose] = sources;
  if (!in && !query && !train) throw InputError("no input; give `in` FILE, or `query` and `train`");
  if (in ? query || train : query && train) return open_two_sets(sources);
  const Side side = lone_side(sources);
  const Source& source = in ? *in : query ? *query : *train;
  const InputFile file = open_input(source);
  const auto chosen = [&](MatrixSource matrix) {
    return chosen_part(std::move(matrix), source.table, sources.transpose);
  };
  if (has_variables(file)) {
    const Record start = open_record(file, source.path);
    if (names_both_sets(start, side)) return open_two_sets(sources);
    return as_both_sides(chosen(record_matrix(only_matrix(start, side), transpose)));
  }
  if (file.kind != FileKind::hdf5) return as_both_sides(chosen(open_matrix(file, transpose)));
  const Hdf5Object root(file);
  const Hdf5Object start = root.at(source.path);
  if (!start.is_dataset() && names_both_sets(start, side)) return open_two_sets(sources);
  if (const std::optional<Hdf5Object> frame = frame_for(start, side)) {
    return as_both_sides(frame_matrix(*frame, source.table, transpose));
  }
  const Hdf5Object only = only_matrix(start, side);
  refuse_sparse(root, only);
  return as_both_sides(chosen(hdf5_matrix(only, transpose)), root.text_attribute("distance"));
}

MatrixSource open_beside(const MatrixSource& other, const Source& source, bool is_query,
                         bool transpose) {
  std::optional<std::string> stated_metric;
  const Side side =
      is_query ? Side{"`query`", {"query", "test"}, source} : Side{"`train`", {"train"}, source};
  MatrixSource set = open_side(side, {.train = source, .transpose = transpose}, stated_metric);
  settle_shape(set, other);
  const std::optional<std::vector<Index>> order =
      match_by_name(other.header, other.name, set.header, set.name, "rename columns");
  if (order) set = with_columns(set, *order);
  if (set.columns != other.columns) refuse_widths({other, set}, transpose);
  return set;
}

void append_training_sets(DistanceSets& found, const std::vector<Source>& sources, bool transpose) {
  if (sources.empty()) return;
  MatrixSource& all = found.sets.train;
  std::vector<MatrixSource> sets{all};
  for (const Source& source : sources) {
    const MatrixSource& set = sets.emplace_back(open_beside(all, source, false, transpose));
    if (sets[0].rows.rows == 0 && sets.size() == 2) all.type = set.type;
    if (set.rows.rows > 0 && set.type != all.type)
      all.type = common_descriptor_type(all.type, set.type);
  }
  if (all.type == ScalarType::bfloat16) all.type = ScalarType::float32;
  std::vector<RowSource> parts;
  for (const MatrixSource& set : sets) {
    // Floats are checked here too, so that a message names their own file.
    parts.push_back(set.type == all.type && !is_float(set.type) ? set.rows
                                                                : as_numbers(set, all.type));
    all.is_text = all.is_text || set.is_text;
  }
  all.rows = joined_rows(std::move(parts));
  all.name = concat(all.name, " and ", counted(std::ssize(sources), "more source"));
  if (found.is_one_matrix) found.sets.query = all;
}

DescriptorSets open_descriptors(const DescriptorSources& sources) {
  const hdf5::Quiet quiet;
  return open_two_sets(sources).sets;
}

}  // namespace gpudist::io
