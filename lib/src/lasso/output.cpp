#include "lasso/output.hpp"

#include <algorithm>
#include <utility>

#include "core/floats.hpp"

namespace gpudist {
namespace {

void print_matrix(ScalarType type, const void* matrix, Index rows, Index columns,
                  io::CsvWriter& csv) {
  visit_float(type, [&]<class T>(T /*zero*/) {
    using Printed = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const auto* next = static_cast<const T*>(matrix);
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        csv.field(static_cast<Printed>(static_cast<double>(*next++)));
      }
      csv.end_row();
    }
  });
}

void require_group_name(const io::Tensor& tensor) {
  const std::string top = tensor.name.substr(0, tensor.name.find('/'));
  if (!top.empty() && top != "." && top != "timings" && top != "penalty") return;
  throw InputError(tensor.location, " has a name that an HDF5 result cannot give to a group; ",
                   "write CSV, or leave it out with `exclude`");
}

}  // namespace

LassoOutput::LassoOutput(const LassoOptions& options, const io::Model& model,
                         const std::vector<Chosen>& chosen, Run& run)
    : options_(options), model_(model), run_(run) {
  if (options.has_datasets) {
    for (const Chosen& choice : chosen) {
      if (!model.is_single) require_group_name(*choice.tensor);
    }
    options.record(run.result());
    if (options.report) report_.emplace(io::Destination()).header(io::report_titles());
  } else {
    table_ = choose_table(chosen);
    std::vector<std::string> header{"group", "norm"};
    if (!model.is_single) header.insert(header.begin(), "tensor");
    if (table_ != Table::matrix)
      run.result().csv()->header(table_ == Table::report ? io::report_titles() : header);
  }
  const PhaseTimer timer(run.timings().write);
  if (options.out_model) open_model(chosen);
}

void LassoOutput::open_model(const std::vector<Chosen>& chosen) {
  std::vector<const io::Tensor*> replaced;
  std::vector<const io::Tensor*> amended;
  for (const Chosen& choice : chosen) {
    if (choice.changes) replaced.push_back(choice.tensor);
    for (const io::Companion& companion : choice.companions)
      amended.push_back(&model_.tensors[companion.tensor]);
  }
  new_model_.emplace(model_, options_.out_model.value(), replaced, amended);
}

LassoOutput::Table LassoOutput::choose_table(const std::vector<Chosen>& chosen) const {
  std::vector<std::string> wanted;
  if (options_.broadcast) wanted.emplace_back("`broadcast`");
  if (options_.gradient) wanted.emplace_back("`gradient`");
  if (options_.changes_weights() && !options_.out_model) {
    wanted.emplace_back(options_.prox ? "`prox`" : "`prune`");
  }
  const char* remedy = options_.broadcast || options_.gradient
                           ? "add `out` FILE.h5"
                           : "add `out_model` FILE or `out` FILE.h5";
  if (wanted.empty()) return options_.report ? Table::report : Table::norms;
  if (options_.report) wanted.emplace_back("`report`");
  if (wanted.size() > 1) {
    throw InputError("CSV holds one table, and ", join(wanted, " and "), " each make one; ",
                     remedy);
  }
  const Index matrices = options_.broadcast || options_.gradient
                             ? std::ssize(chosen)
                             : std::ranges::count_if(chosen, &Chosen::changes);
  if (matrices > 1) {
    throw InputError("CSV holds one matrix, and ", wanted[0], " makes one for each of ", matrices,
                     " tensors of ", model_.name, "; ", remedy);
  }
  return Table::matrix;
}

std::string LassoOutput::dataset(const io::Tensor& tensor, const std::string& result) const {
  return model_.is_single ? result : concat(tensor.name, "/", result);
}

void LassoOutput::store_penalty(const std::string& name, double penalty) {
  run_.result().store({{name, ScalarType::float64, {}, &penalty}});
}

void LassoOutput::write_groups(const io::Tensor& tensor, const GroupResults& results) {
  io::CsvWriter* csv = report_ ? &*report_ : run_.result().csv();
  if (options_.has_datasets) {
    std::vector datasets{Array::of(dataset(tensor, "norms"), results.norms),
                         Array::of(dataset(tensor, "mask"), results.mask),
                         Array::of(dataset(tensor, "labels"), results.labels)};
    std::erase_if(datasets, [](const Array& array) { return array.rows() == 0; });
    run_.result().store(datasets);
    store_penalty(dataset(tensor, "penalty"), results.penalty);
  } else if (table_ == Table::norms) {
    const PhaseTimer timer(run_.timings().write);
    for (Index group = 0; group < std::ssize(results.norms); ++group) {
      if (!model_.is_single) csv->field(tensor.name);
      csv->row(results.labels.empty() ? group : results.labels[group], results.norms[group]);
    }
  }
  if (options_.report) write_report_row(tensor, results, options_.zero_below.value_or(0), *csv);
}

/// Results are written in slices along the first axis, of which a tile may hold only a part.
void LassoOutput::write_matrix(const io::Tensor& tensor, const char* result, ScalarType type,
                               Index first_row, std::span<const std::byte> bytes) {
  const Index columns = tensor.elements() / tensor.shape[0];
  const Index slice_bytes = columns * bytes_of(type);
  io::ResultWriter& writer = run_.result();
  if (options_.has_datasets && first_row == 0)
    writer.create(dataset(tensor, result), type, tensor.shape);
  Index slice = first_row * tensor.columns() / columns;
  const auto send = [&](std::span<const std::byte> slices) {
    const Index count = std::ssize(slices) / slice_bytes;
    if (!options_.has_datasets)
      return print_matrix(type, slices.data(), count, columns, *writer.csv());
    Array rows{dataset(tensor, result), type, tensor.shape, slices.data()};
    rows.shape[0] = count;
    writer.write({std::exchange(slice, slice + count), {rows}});
  };
  while (!bytes.empty()) {
    std::vector<std::byte>& pending = pending_[result];
    Index taken = pending.empty() ? std::ssize(bytes) / slice_bytes * slice_bytes : 0;
    if (taken > 0) {
      send(bytes.first(taken));
    } else {
      taken = std::min(std::ssize(bytes), slice_bytes - std::ssize(pending));
      pending.reserve(slice_bytes);
      pending.insert(pending.end(), bytes.begin(), bytes.begin() + taken);
      if (std::ssize(pending) == slice_bytes) send(std::exchange(pending, {}));
    }
    bytes = bytes.subspan(taken);
  }
}

void LassoOutput::write_rows(const io::Tensor& tensor, Index first_row, Index rows,
                             const LassoResult& tile) {
  const PhaseTimer timer(run_.timings().write);
  const auto send = [&](const char* result, ScalarType type, const void* matrix,
                        io::ModelWriter* model) {
    if (matrix == nullptr) return;
    const std::span bytes(static_cast<const std::byte*>(matrix),
                          rows * tensor.columns() * bytes_of(type));
    if (model != nullptr) model->write(tensor, first_row, bytes);
    if (model == nullptr || options_.has_datasets)
      write_matrix(tensor, result, type, first_row, bytes);
  };
  const ScalarType type = tensor.weight_type();
  send("broadcast", derived_type(type), tile.broadcast, nullptr);
  send("gradient", derived_type(type), tile.gradient, nullptr);
  send("weights", type, tile.weights, new_model_ ? &*new_model_ : nullptr);
}

void LassoOutput::silence(const std::vector<io::Companion>& companions,
                          const std::vector<bool>& silent) {
  if (!new_model_ || std::ranges::count(silent, true) == 0) return;
  const PhaseTimer timer(run_.timings().write);
  for (const io::Companion& companion : companions) new_model_->silence(companion, silent);
  silenced_ += std::ssize(companions);
}

void LassoOutput::commit(double total_penalty) {
  if (options_.has_datasets && !model_.is_single) store_penalty("penalty", total_penalty);
  const PhaseTimer timer(run_.timings().write);
  run_.clear_progress();
  if (new_model_) new_model_->commit();
  if (report_) report_->commit();
}

}  // namespace gpudist
