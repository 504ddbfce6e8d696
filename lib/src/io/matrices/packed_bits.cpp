#include <bit>
#include <cmath>
#include <cstring>
#include <iomanip>

#include "core/scalars.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

// Integers are narrowed by keeping their first bytes, and wide ones are matched as they lie.
static_assert(std::endian::native == std::endian::little);

/// Eight booleans as one byte, the first in the highest bit. The product moves the lowest bit of
/// byte i to bit 63 - i, and no two of its terms meet.
std::uint8_t pack_eight(std::uint64_t booleans) { return (booleans * 0x8040201008040201U) >> 56U; }

RowSource packed_booleans(const RowSource& booleans) {
  const Index columns = booleans.row_bytes;
  return converted(booleans, divide_up(columns, 8),
                   [columns](Index /*row*/, const std::uint8_t* in, std::uint8_t* out) {
                     const Index whole = columns / 8;
                     for (Index byte = 0; byte < whole; ++byte) {
                       out[byte] = pack_eight(load<std::uint64_t>(in + 8 * byte));
                     }
                     std::uint64_t rest = 0;
                     std::memcpy(&rest, in + 8 * whole, columns % 8);
                     if (columns % 8 != 0) out[whole] = pack_eight(rest);
                   });
}

/// The rows of `set` with `bits` bits for each value, signed or not; one bit takes a byte.
RowSource narrowed(const MatrixSource& set, int bits, const MatrixSource& other) {
  const Index size = divide_up(bits, 8);
  const double least = bits == 1 ? 0 : -std::ldexp(1.0, bits - 1);
  const double most = std::ldexp(1.0, bits) - 1;
  const std::string reason = concat(" does not fit the ", name(other.type), " of ", other.name,
                                    "; save both sets with the same type");
  return converted(
      set.rows, set.columns * size, [=](Index row, const std::uint8_t* in, std::uint8_t* out) {
        for (Index column = 0; column < set.columns; ++column) {
          const ExactNumber value = value_at(set.type, in, column);
          if (value < least || value > most) {
            throw InputError(set.name, ", row ", row, ": ", std::setprecision(20), value, reason);
          }
          std::memcpy(out + column * size, in + column * bytes_of(set.type), size);
        }
      });
}

bool is_boolean(const MatrixSource& set) { return set.type == ScalarType::boolean; }

Index packed_bytes(const MatrixSource& set) {
  return is_boolean(set) ? divide_up(set.columns, 8) : set.rows.row_bytes;
}

/// Whether `set` holds the bytes of the packed booleans of `other`, one in each integer.
bool has_byte_per_column(const MatrixSource& set, const MatrixSource& other) {
  return !is_boolean(set) && is_boolean(other) && set.columns == packed_bytes(other);
}

RowSource packed_rows(const MatrixSource& set, const MatrixSource& other) {
  if (is_boolean(set)) return packed_booleans(set.rows);
  const auto other_bits = static_cast<int>(8 * bytes_of(other.type));
  const bool is_wider = bytes_of(set.type) > bytes_of(other.type);
  if (set.columns == other.columns) {
    if (is_boolean(other)) return packed_booleans(narrowed(set, 1, other));
    if (is_wider) return narrowed(set, other_bits, other);
  }
  return is_wider && has_byte_per_column(set, other) ? narrowed(set, 8, other) : set.rows;
}

}  // namespace

bool fit_as_bits(const MatrixSource& first, const MatrixSource& second) {
  if (is_float(first.type) || is_float(second.type)) return false;
  if (first.columns == second.columns) return true;
  if (is_boolean(first) && is_boolean(second)) return false;
  return packed_bytes(first) == packed_bytes(second) || has_byte_per_column(first, second) ||
         has_byte_per_column(second, first);
}

PackedBits as_packed_bits(const DescriptorSets& sets) {
  const auto& [query, train] = sets;
  if (is_float(query.type) || is_float(train.type)) {
    // An empty set may only have adopted its type.
    const bool is_query = is_float(query.type) && (query.rows.rows > 0 || !is_float(train.type));
    const MatrixSource& set = is_query ? query : train;
    throw InputError(set.name, " holds ", name(set.type), " values, but the Hamming distance ",
                     "needs bits; save them as integers (packed) or as booleans");
  }
  PackedBits packed{packed_rows(query, train), packed_rows(train, query)};
  const bool are_unpacked =
      query.columns == train.columns && (is_boolean(query) || is_boolean(train));
  packed.bits = are_unpacked ? query.columns : 8 * packed.query.row_bytes;
  return packed;
}

}  // namespace gpudist::io
