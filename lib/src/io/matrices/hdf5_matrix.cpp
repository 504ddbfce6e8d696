#include <utility>
#include <vector>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_scope.hpp"
#include "io/matrices/stored_matrix.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {

Hdf5Object only_dataset(const Hdf5Object& object) {
  const std::vector<Hdf5Object> datasets = search_datasets(object);
  if (datasets.size() == 1) return datasets[0];
  throw InputError(object.name(), " is not one dataset: ", contents_text(object), "; name one as ",
                   object.file_name(), ":/path");
}

MatrixSource hdf5_matrix(const Hdf5Object& object, bool transpose) {
  const hdf5::Call call;
  const Hdf5Object dataset = only_dataset(object);
  const DatasetInfo info = describe(dataset);
  if (!info.type) {
    throw InputError(dataset.name(), " holds ", info.type_name,
                     " values, not plain numbers; name a matrix of integers, floats or booleans");
  }
  const bool is_vector = info.shape.size() == 1;
  const bool by_columns = transpose != info.is_column_major && !is_vector;
  const DatasetReader reader(dataset, by_columns ? 1 : 0);

  StoredMatrix stored{dataset.name(), *info.type,
                      info.shape.size() == 2 ? info.stored_shape() : info.shape};
  if (const std::optional<DatasetReader::Place> place = reader.plain_place()) {
    // This passes by HDF5's lock, and notices a file that is cut while it is read. The copy of
    // `reader` keeps the descriptor open.
    read_from_bytes(stored, [reader, at = *place, name = stored.name](Index offset, Index count,
                                                                      std::uint8_t* out) {
      read_exactly(at.descriptor, at.offset + offset, count, out, name);
    });
  } else {
    stored.read = [reader, is_vector](const Rectangle& part, std::uint8_t* out) {
      reader.read_numbers(
          is_vector ? Slab{{part.first_row}, {part.rows}}
                    : Slab{{part.first_row, part.first_column}, {part.rows, part.columns}},
          out);
    };
  }
  return as_rows(std::move(stored), by_columns);
}

}  // namespace gpudist::io
