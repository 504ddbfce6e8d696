#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/matrices/matrix_source.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::io {

/// Two sets, or one matrix that is both.
struct DistanceSets {
  DescriptorSets sets;
  bool is_one_matrix = false;
  std::optional<std::string> stated_metric;  ///< the attribute `distance` of ann-benchmarks
};

/// As open_descriptors(), but a single source need hold only one matrix.
DistanceSets open_distance_sets(const DescriptorSources& sources);

/// Adds the rows of more sources to the training set, and to the queries if they are the same
/// matrix.
void append_training_sets(DistanceSets& found, const std::vector<Source>& sources, bool transpose);

/// Opens one side of a search, in the shape and with the order of columns that `other` has.
MatrixSource open_beside(const MatrixSource& other, const Source& source, bool is_query,
                         bool transpose);

/// Whether `as_packed_bits` can bring the two sets to one width.
bool fit_as_bits(const MatrixSource& first, const MatrixSource& second);

/// A descriptor type that holds the values of both types exactly: their own, if they share one.
ScalarType common_descriptor_type(ScalarType first, ScalarType second);

/// The rows of `set` as `type`, which is common to its own type and any others. Reading refuses,
/// with the row named, NaN, infinity, magnitudes above kMaxDescriptorMagnitude, and integers that
/// float64 would round.
RowSource as_numbers(const MatrixSource& set, ScalarType type);

/// Both sets in one format, checked as they are read.
struct NumberRows {
  RowSource query, train;
  DescriptorFormat format;
};

/// For the L2 metric. Throws InputError unless the sets have equal columns.
NumberRows as_numbers(const DescriptorSets& sets);

}  // namespace gpudist::io
