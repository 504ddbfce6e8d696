#include "lasso/output.hpp"

#include <algorithm>
#include <utility>

#include "core/floats.hpp"
#include "lasso/report.hpp"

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
                         const std::vector<Chosen>& chosen, Job& job)
    : options_(options), model_(model), job_(job) {
  if (options.writes_hdf5()) {
    for (const Chosen& choice : chosen) {
      if (!model.is_single) require_group_name(*choice.tensor);
    }
    job.open_output({});
    options.record(*job.hdf5());
    if (options.report) report_.emplace(io::Destination(), report_header());
  } else {
    table_ = choose_table(chosen);
    std::vector<std::string> header{"group", "norm"};
    if (!model.is_single) header.insert(header.begin(), "tensor");
    if (table_ == Table::matrix) header.clear();
    job.open_output(table_ == Table::report ? report_header() : header);
  }
  const PhaseTimer timer(job.timings().write);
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

template <class T>
void LassoOutput::store(const std::string& name, ScalarType type, std::span<const T> values) {
  if (values.empty()) return;
  job_.hdf5()->create(name, type, {std::ssize(values)});
  job_.hdf5()->write(name, 0, values);
}

void LassoOutput::store_penalty(const std::string& name, double penalty) {
  job_.hdf5()->create(name, ScalarType::float64, {});
  job_.hdf5()->write<double>(name, 0, {&penalty, 1});
}

void LassoOutput::write_groups(const io::Tensor& tensor, const GroupResults& results) {
  const PhaseTimer timer(job_.timings().write);
  io::CsvWriter* csv = report_ ? &*report_ : job_.csv();
  if (job_.hdf5() != nullptr) {
    store<double>(dataset(tensor, "norms"), ScalarType::float64, results.norms);
    store<std::uint8_t>(dataset(tensor, "mask"), ScalarType::uint8, results.mask);
    store(dataset(tensor, "labels"), ScalarType::int64, results.labels);
    store_penalty(dataset(tensor, "penalty"), results.penalty);
  } else if (table_ == Table::norms) {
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
  io::Hdf5Result* file = job_.hdf5();
  if (file != nullptr && first_row == 0) file->create(dataset(tensor, result), type, tensor.shape);
  Index slice = first_row * tensor.columns() / columns;
  const auto send = [&](std::span<const std::byte> slices) {
    const Index count = std::ssize(slices) / slice_bytes;
    if (file == nullptr) return print_matrix(type, slices.data(), count, columns, *job_.csv());
    file->write(dataset(tensor, result), slice, slices);
    slice += count;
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
  const PhaseTimer timer(job_.timings().write);
  const auto send = [&](const char* result, ScalarType type, const void* matrix,
                        io::ModelWriter* model) {
    if (matrix == nullptr) return;
    const std::span bytes(static_cast<const std::byte*>(matrix),
                          rows * tensor.columns() * bytes_of(type));
    if (model != nullptr) model->write(tensor, first_row, bytes);
    if (model == nullptr || job_.hdf5() != nullptr)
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
  const PhaseTimer timer(job_.timings().write);
  for (const io::Companion& companion : companions) new_model_->silence(companion, silent);
  silenced_ += std::ssize(companions);
}

void LassoOutput::commit(double total_penalty) {
  const PhaseTimer timer(job_.timings().write);
  if (job_.hdf5() != nullptr && !model_.is_single) store_penalty("penalty", total_penalty);
  if (new_model_) new_model_->commit();
  if (report_) report_->commit();
}

}  // namespace gpudist
