#include "metrics/descriptors.hpp"

#include <algorithm>
#include <limits>

#include "gpudist/core/error.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist {
namespace {

void validate_row_bytes(const DescriptorFormat& format, Index row_bytes) {
  if (row_bytes == format.row_bytes()) return;
  throw InputError("rows of ", counted(row_bytes, "byte"), " cannot hold ",
                   counted(format.columns, "column"), " of ", name(format.type));
}

void validate_rows(BitRows query, BitRows train, Index results) {
  for (const BitRows& side : {query, train}) {
    if (side.rows < 0 || (side.rows > 0 && side.data == nullptr)) {
      throw InputError("a descriptor matrix has a negative row count, or rows but no data");
    }
  }
  if (results != query.rows) {
    throw InputError("the result has room for ", results, " queries, but there are ", query.rows);
  }
}

}  // namespace

void validate(const HammingSearch& search, Index results) {
  const DescriptorFormat bits{Metric::hamming, ScalarType::uint8, search.query.columns};
  validate(DescriptorSearch{bits, search.query, search.train}, results);
}

void validate(const DescriptorFormat& format) {
  const bool is_bits = format.metric == Metric::hamming;
  if (is_bits ? format.type != ScalarType::uint8 : !is_descriptor_type(format.type)) {
    throw InputError("descriptors cannot be compared as ", name(format.type), "; convert them to ",
                     is_bits ? "uint8" : "uint8, int8, float16, float32 or float64");
  }
  if (format.columns < 1 || format.columns > kMaxDescriptorColumns) {
    throw InputError("descriptors have ", counted(format.columns, "column"),
                     "; they must have from 1 to ", kMaxDescriptorColumns);
  }
}

void validate(const DescriptorSearch& search, Index results) {
  validate(search.format);
  validate_row_bytes(search.format, search.query.columns);
  validate_row_bytes(search.format, search.train.columns);
  validate_rows(search.query, search.train, results);
}

void validate_images(const DescriptorFormat& format, std::span<const Index> offsets,
                     DescriptorRows rows) {
  validate_row_bytes(format, rows.columns);
  const auto is_no_image = [](Index first, Index end) {
    return end < first || end - first > std::numeric_limits<std::int32_t>::max();
  };
  if (offsets.empty() || offsets.front() < 0 || offsets.back() > rows.rows ||
      std::ranges::adjacent_find(offsets, is_no_image) != offsets.end()) {
    throw InputError("the offsets of images must ascend within the ", counted(rows.rows, "row"),
                     ", by less than 2^31 at a time");
  }
}

void validate_pairs(std::span<const ImagePair> pairs, Index images) {
  for (const auto& [a, b] : pairs) {
    if (std::min(a, b) < 0 || std::max(a, b) >= images) {
      throw InputError("the pair (", a, ", ", b, ") is not among the ", counted(images, "image"),
                       " held");
    }
  }
}

}  // namespace gpudist
