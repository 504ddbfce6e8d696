#include "gpudist/problems/hamming.hpp"

#include "gpudist/core/error.hpp"

namespace gpudist {

void validate_equal_widths(Index query_bytes, Index train_bytes) {
  if (query_bytes != train_bytes) {
    throw InputError("query descriptors have ", counted(query_bytes, "byte"),
                     " but training descriptors have ", train_bytes, "; they must be equal");
  }
}

void validate_widths(Index query_bytes, Index train_bytes) {
  validate_equal_widths(query_bytes, train_bytes);
  if (query_bytes < 1 || query_bytes > kMaxDescriptorBytes) {
    throw InputError("descriptors have ", counted(query_bytes, "byte"),
                     "; they must have from 1 to ", kMaxDescriptorBytes);
  }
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

void validate(const HammingSearch& search, Index results) {
  validate_widths(search.query.columns, search.train.columns);
  validate_rows(search.query, search.train, results);
}

}  // namespace gpudist
