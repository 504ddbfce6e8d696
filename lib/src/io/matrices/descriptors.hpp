#pragma once

#include <optional>
#include <string>

#include "io/matrices/matrix_source.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::io {

/// The options `in`, `query`, `train` and `transpose`.
struct DescriptorSources {
  std::optional<Source> in, query, train;
  bool transpose = false;
};

struct DescriptorSets {
  MatrixSource query, train;
};

/// Finds both sets, puts the training set's named columns in the order of the queries', and checks
/// that they have equal columns or, as bits, equal widths.
DescriptorSets open_descriptors(const DescriptorSources& sources);

/// Two sets, or one matrix that is both.
struct DistanceSets {
  DescriptorSets sets;
  bool is_one_matrix = false;
  std::optional<std::string> stated_metric;  ///< the attribute `distance` of ann-benchmarks
};

/// As open_descriptors(), but a single source need hold only one matrix.
DistanceSets open_distance_sets(const DescriptorSources& sources);

/// Both sets as rows of equally many bytes, of which `bits` bits can differ.
struct PackedBits {
  RowSource query, train;
  Index bits = 0;
};

/// Whether `as_packed_bits` can bring the two sets to one width.
bool fit_as_bits(const MatrixSource& first, const MatrixSource& second);

/// Integers count by value, and booleans are packed like numpy.packbits. Where one set has to be
/// narrowed, reading it refuses a value that does not fit.
PackedBits as_packed_bits(const DescriptorSets& sets);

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
