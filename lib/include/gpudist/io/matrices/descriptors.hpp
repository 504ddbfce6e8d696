#pragma once

// Opens two sets of descriptors, for a caller that drives a back end itself.

#include "gpudist/source.hpp"

namespace gpudist::io {

using gpudist::Source;

struct ColumnNames {
  std::vector<std::string> names;  ///< one for each column, or none
  std::vector<std::string> units;  ///< as the file spells them; empty where it names none
  bool are_tentative = false;      ///< they come from a comment, which may be a remark
  bool are_chosen = false;         ///< the user has put the columns in order
};

/// A matrix of numbers in a source of any kind. It keeps its file open.
struct MatrixSource {
  std::string name;  ///< FILE:/path, for messages
  ScalarType type = ScalarType::uint8;
  Index columns = 0;
  RowSource rows;          ///< in this machine's byte order
  bool is_vector = false;  ///< stored with one axis, and read as one column
  bool is_text = false;    ///< then `type` is only the narrowest that holds the numbers
  ColumnNames header;
  std::vector<std::string> left_out;  ///< of a table: "the header"
};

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

/// Both sets as rows of equally many bytes, of which `bits` bits can differ.
struct PackedBits {
  RowSource query, train;
  Index bits = 0;
};

/// Integers count by value, and booleans are packed like numpy.packbits. Where one set has to be
/// narrowed, reading it refuses a value that does not fit.
PackedBits as_packed_bits(const DescriptorSets& sets);

}  // namespace gpudist::io
