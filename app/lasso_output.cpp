#include "lasso_output.hpp"

#include <algorithm>

#include "gpudist/core/floats.hpp"
#include "lasso_report.hpp"

namespace gpudist::app {
namespace {

void write_matrix(ScalarType type, const void* matrix, Index rows, Index columns,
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
                   "write CSV, or leave it out with --select");
}

}  // namespace

LassoOutput::LassoOutput(const LassoOptions& options, const io::Model& model, Job& job)
    : options_(options), model_(model), job_(job) {
  if (io::Destination::parse(options.job.out).format == io::Destination::Format::hdf5) {
    if (!model.is_single) std::ranges::for_each(model.tensors, require_group_name);
    job.open_output({});
    options.record(*job.hdf5());
    if (options.report) report_.emplace(io::Destination(), report_header());
  } else {
    table_ = choose_table();
    std::vector<std::string> header{"group", "norm"};
    if (!model.is_single) header.insert(header.begin(), "tensor");
    if (table_ == Table::matrix) header.clear();
    job.open_output(table_ == Table::report ? report_header() : header);
  }
  const PhaseTimer timer(job.timings().write);
  if (options.out_model) new_model_.emplace(model, *options.out_model);
}

LassoOutput::Table LassoOutput::choose_table() const {
  std::vector<std::string> wanted;
  if (options_.broadcast) wanted.emplace_back("--broadcast");
  if (options_.gradient) wanted.emplace_back("--gradient");
  if (options_.changes_weights() && !options_.out_model) {
    wanted.emplace_back(options_.prox ? "--prox" : "--prune");
  }
  const char* remedy = options_.broadcast || options_.gradient
                           ? "add --out FILE.h5"
                           : "add --out-model FILE or --out FILE.h5";
  if (wanted.empty()) return options_.report ? Table::report : Table::norms;
  if (options_.report) wanted.emplace_back("--report");
  if (wanted.size() > 1) {
    throw InputError("CSV holds one table, and ", join(wanted, " and "), " each make one; ",
                     remedy);
  }
  if (model_.tensors.size() > 1) {
    throw InputError("CSV holds one matrix, and ", wanted[0], " makes one for each of the ",
                     model_.tensors.size(), " tensors of ", model_.file.name, "; ", remedy);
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

void LassoOutput::write_rows(const io::Tensor& tensor, Index first_row, Index rows,
                             const LassoResult& tile) {
  const PhaseTimer timer(job_.timings().write);
  const auto send = [&](const char* result, ScalarType type, const void* matrix,
                        io::ModelWriter* model) {
    if (matrix == nullptr) return;
    const std::span bytes(static_cast<const std::byte*>(matrix),
                          rows * tensor.columns() * bytes_of(type));
    if (model != nullptr) model->write(tensor, first_row, bytes);
    if (io::Hdf5Result* file = job_.hdf5()) {
      if (first_row == 0) file->create(dataset(tensor, result), type, tensor.shape);
      file->write(dataset(tensor, result), first_row, bytes);
    } else if (model == nullptr) {
      write_matrix(type, matrix, rows, tensor.columns(), *job_.csv());
    }
  };
  send("broadcast", derived_type(tensor.type), tile.broadcast, nullptr);
  send("gradient", derived_type(tensor.type), tile.gradient, nullptr);
  send("weights", tensor.type, tile.weights, new_model_ ? &*new_model_ : nullptr);
}

void LassoOutput::commit(double total_penalty) {
  const PhaseTimer timer(job_.timings().write);
  if (job_.hdf5() != nullptr && !model_.is_single) store_penalty("penalty", total_penalty);
  if (new_model_) new_model_->commit();
  if (report_) report_->commit();
}

}  // namespace gpudist::app
