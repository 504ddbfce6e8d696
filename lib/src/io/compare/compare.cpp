#include "io/compare/compare.hpp"

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_scope.hpp"

namespace gpudist {
namespace {

using io::FileKind;
using io::InputFile;

InputFile open_result(const Source& source) {
  InputFile file = io::open_input(source);
  if (file.kind != FileKind::hdf5 && file.kind != FileKind::text) {
    file.remedy = "it compares HDF5 or CSV results";
    refuse_kind(file);
  }
  return file;
}

}  // namespace

Comparison compare(const Source& expected, const Source& got, const CompareOptions& options) {
  const io::hdf5::Quiet quiet;
  io::refuse_shared_pipe(expected, got);
  const InputFile first = open_result(expected);
  const InputFile second = open_result(got);
  if (first.kind != second.kind) {
    throw InputError(first.name, " is ", first.description, " but ", second.name, " is ",
                     second.description, "; write both results as HDF5, or both as CSV");
  }
  if (first.kind == FileKind::text) return compare_text(first, second, options);
  return compare(io::Hdf5Object(first).at(expected.path), io::Hdf5Object(second).at(got.path),
                 options);
}

}  // namespace gpudist
