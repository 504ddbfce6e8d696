#include "io/parts/fingerprint.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <iomanip>

namespace gpudist::io {

std::string Fingerprint::text() const {
  return concat(std::hex, std::setfill('0'), std::setw(16), hash_);
}

void Fingerprint::add_bytes(std::span<const std::byte> bytes) {
  hash_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash_);
}

void Fingerprint::add_one(Index number) { add_bytes(std::as_bytes(std::span(&number, 1))); }

void Fingerprint::add_one(const std::string& text) { add_bytes(std::as_bytes(std::span(text))); }

void Fingerprint::add_one(const DescriptorFormat& format) {
  add(std::string(name(format.type)), format.columns);
}

void Fingerprint::add_one(const RowSource& rows) {
  add_one(rows.rows);
  // One running hash, so that the size of the blocks makes no difference.
  XXH3_state_t state{};
  XXH3_64bits_reset_withSeed(&state, hash_);
  const Index block_rows = divide_up(block_bytes_, std::max<Index>(rows.row_bytes, 1));
  std::vector<std::uint8_t> block(std::min(block_rows, rows.rows) * rows.row_bytes);
  for (Index first = 0; first < rows.rows; first += block_rows) {
    const Index count = std::min(block_rows, rows.rows - first);
    rows.read(first, count, block.data());
    XXH3_64bits_update(&state, block.data(), count * rows.row_bytes);
  }
  hash_ = XXH3_64bits_digest(&state);
}

void Fingerprint::add_one(const PairList& pairs) {
  add_one(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) {
    const auto [a, b] = pairs[i];
    add_one((Index{a} << 32) + b);
  }
}

void Fingerprint::add_one(const PointCollection& points) {
  add(Index{points.dimensions}, points.offsets);
  add_bytes(std::as_bytes(std::span(points.points)));
  add_bytes(std::as_bytes(std::span(points.variances)));
}

void Fingerprint::add_one(const Pose& pose) { add_bytes(std::as_bytes(std::span(&pose, 1))); }

}  // namespace gpudist::io
