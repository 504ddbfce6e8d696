#include "io/records/mat5_bytes.hpp"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

constexpr Index kMatHeadBytes = kKiB;
constexpr Index kMostDeflateRatio = 1032;

/// Hands `use` one block after another, until it returns false or the stream ends. Some writers
/// leave the stream's own end out.
template <class Use>
void inflate_blocks(const InputFile& file, Index start, Index stored, Index block_bytes, Use use) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, &inflateEnd);
  std::string deflated;
  std::vector<std::byte> block(block_bytes);
  for (int status = Z_OK; status == Z_OK;) {
    if (stream.avail_in == 0) {
      const auto done = static_cast<Index>(stream.total_in);
      deflated = file.bytes(start + done, std::min(block_bytes, stored - done));
      stream.next_in = reinterpret_cast<Bytef*>(deflated.data());
      stream.avail_in = deflated.size();
    }
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse_damaged_mat5(file.name);
    }
    if (!use(std::span(block).first(block.size() - stream.avail_out))) return;
  }
}

}  // namespace

void refuse_damaged_mat5(const std::string& name) {
  throw InputError(name, " is damaged or cut short; copy or save the file again");
}

MatBytes::MatBytes(InputFile file, Index start, Index stored, bool is_big_endian, bool is_deflated)
    : file_(std::move(file)),
      start_(start),
      stored_(stored),
      is_big_endian_(is_big_endian),
      is_deflated_(is_deflated) {
  if (stored > file_.size - start) refuse_damaged_mat5(file_.name);
  if (!is_deflated) return;
  inflate_blocks(file_, start, stored, kMatHeadBytes, [&](std::span<const std::byte> block) {
    head_.insert(head_.end(), block.begin(), block.end());
    return std::ssize(head_) < kMatHeadBytes;
  });
}

void MatBytes::inflate_all() const {
  // The stream is one element: its type, its length, and so many bytes and their padding.
  if (head_.size() < 8) refuse_damaged_mat5(file_.name);
  const Index most = std::min(round_up(8 + word_at(4), 8), stored_ * kMostDeflateRatio);
  held_.clear();
  if (may_hold(file_.policy, static_cast<double>(most))) {
    held_.reserve(most);
  } else {
    spilled_.emplace(file_.name);
  }
  Index total = 0;
  inflate_blocks(file_, start_, stored_, 256 * kKiB, [&](std::span<const std::byte> block) {
    if ((total += std::ssize(block)) > most) refuse_damaged_mat5(file_.name);
    if (spilled_) {
      spilled_->append(block);
    } else {
      held_.insert(held_.end(), block.begin(), block.end());
    }
    return true;
  });
  is_inflated_ = true;
}

void MatBytes::read(Index offset, Index count, void* out) const {
  const std::span bytes(static_cast<std::byte*>(out), count);
  const Index end = offset + count;
  if (!is_deflated_) {
    if (end > stored_) refuse_damaged_mat5(file_.name);
    return read_exactly(file_.descriptor(), start_ + offset, count, out, file_.name);
  }
  const bool is_in_head = end <= std::ssize(head_);
  if (!is_in_head) {
    if (const std::scoped_lock lock(mutex_); !is_inflated_) inflate_all();
    if (end > (spilled_ ? spilled_->size() : std::ssize(held_))) refuse_damaged_mat5(file_.name);
    if (spilled_) return spilled_->read(offset, bytes);
  }
  std::copy_n((is_in_head ? head_ : held_).begin() + offset, count, bytes.begin());
}

Index MatBytes::word_at(Index offset) const {
  std::uint32_t word = 0;
  read(offset, sizeof word, &word);
  return is_big_endian_ ? __builtin_bswap32(word) : word;
}

}  // namespace gpudist::io
