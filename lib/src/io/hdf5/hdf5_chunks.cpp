#include "io/hdf5/hdf5_chunks.hpp"

#include <zlib.h>

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::io::hdf5 {

std::shared_ptr<ChunkReader> ChunkReader::of(const Hdf5Object& object,
                                             std::shared_ptr<const Handle> dataset,
                                             const DatasetInfo& info) {
  using Filters = std::vector<std::string>;
  const Handle creation(H5Dget_create_plist(dataset->id()));
  const bool is_shuffled = info.filters == Filters{"shuffle", "gzip"};
  std::array<hsize_t, 2> chunk{1, 1};
  unsigned options = 0;
  // Where sizes are trusted, chunks may be missing. An option leaves those at the edges unfiltered.
  if ((!is_shuffled && info.filters != Filters{"gzip"}) || info.shape.size() > 2 ||
      object.policy().trust_sizes || H5Pget_chunk(creation.id(), 2, chunk.data()) < 1 ||
      H5Pget_chunk_opts(creation.id(), &options) < 0 || options != 0) {
    return nullptr;
  }
  auto reader = std::make_shared<ChunkReader>();
  reader->name_ = object.name();
  reader->dataset_ = std::move(dataset);
  std::ranges::copy(info.stored_shape(), reader->shape_.begin());
  std::ranges::copy(chunk, reader->chunk_.begin());
  reader->value_bytes_ = bytes_of(info.type.value());
  reader->is_shuffled_ = is_shuffled;
  return reader;
}

ChunkReader::Bytes ChunkReader::decode(Place origin) const {
  const auto require = [&](bool is_sound) {
    if (is_sound) return;
    throw InputError(name_, " is damaged (the chunk at row ", origin[0],
                     " cannot be inflated); copy or write the file again");
  };
  const Index values = chunk_[0] * chunk_[1];
  const uLong size = values * value_bytes_;
  Bytes bytes;
  std::uint32_t skipped = 0;  // a bit for each filter that the writer left out
  {
    const Call call;
    const std::array offset{static_cast<hsize_t>(origin[0]), static_cast<hsize_t>(origin[1])};
    hsize_t stored = 0;
    require(H5Dget_chunk_storage_size(dataset_->id(), offset.data(), &stored) >= 0 && stored > 0 &&
            stored <= 2 * compressBound(size));
    bytes.resize(stored);
#if H5_VERS_MAJOR >= 2
    std::size_t room = stored;
    require(H5Dread_chunk2(dataset_->id(), H5P_DEFAULT, offset.data(), &skipped, bytes.data(),
                           &room) >= 0);
#else
    require(H5Dread_chunk(dataset_->id(), H5P_DEFAULT, offset.data(), &skipped, bytes.data()) >= 0);
#endif
  }
  if ((skipped & (is_shuffled_ ? 2 : 1)) == 0) {
    Bytes inflated(size);
    uLong length = size;
    require(uncompress(inflated.data(), &length, bytes.data(), bytes.size()) == Z_OK &&
            length == size);
    bytes = std::move(inflated);
  }
  require(bytes.size() == size);
  if (!is_shuffled_ || (skipped & 1) != 0) return bytes;
  Bytes joined(size);
  for (Index byte = 0, step = value_bytes_; byte < step; ++byte) {
    const std::uint8_t* from = &bytes[byte * values];
    std::uint8_t* to = &joined[byte];
    for (Index i = 0; i < values; ++i) to[i * step] = from[i];
  }
  return joined;
}

void ChunkReader::read(const Slab& part, std::uint8_t* out, int threads) {
  const bool is_vector = part.first.size() == 1;
  const Place first{part.first[0], is_vector ? 0 : part.first[1]};
  const Place end{first[0] + part.count[0], is_vector ? 1 : first[1] + part.count[1]};
  std::vector<std::pair<Place, Bytes>> chunks;
  for (Index row = first[0] - first[0] % chunk_[0]; row < end[0]; row += chunk_[0]) {
    for (Index column = first[1] - first[1] % chunk_[1]; column < end[1]; column += chunk_[1]) {
      auto kept = kept_.extract({row, column});
      chunks.emplace_back(Place{row, column}, kept ? std::move(kept.mapped()) : Bytes());
    }
  }
  kept_.clear();
  parallel_for(std::ssize(chunks), threads, [&](Index task) {
    auto& [origin, bytes] = chunks[task];
    if (bytes.empty()) bytes = decode(origin);
    const Place last{std::min(origin[0] + chunk_[0], shape_[0]),
                     std::min(origin[1] + chunk_[1], shape_[1])};
    const Index left = std::max(first[1], origin[1]);
    for (Index row = std::max(first[0], origin[0]); row < std::min(end[0], last[0]); ++row) {
      std::copy_n(&bytes[((row - origin[0]) * chunk_[1] + left - origin[1]) * value_bytes_],
                  (std::min(end[1], last[1]) - left) * value_bytes_,
                  out + ((row - first[0]) * (end[1] - first[1]) + left - first[1]) * value_bytes_);
    }
    if (last[0] <= end[0] && last[1] <= end[1]) bytes = Bytes();
  });
  for (auto& [origin, bytes] : chunks) {
    if (!bytes.empty()) kept_[origin] = std::move(bytes);
  }
}

}  // namespace gpudist::io::hdf5
