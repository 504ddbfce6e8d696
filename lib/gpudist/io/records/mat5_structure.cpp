// A MAT v5 file is a list of elements, each a tag (type, length) and its data. A variable is one
// element, perhaps deflated, that holds others: flags, shape, name, and then values or arrays.

#include "gpudist/io/records/mat5_structure.hpp"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "gpudist/io/input_policy.hpp"
#include "gpudist/io/shape.hpp"

namespace gpudist::io {
namespace {

constexpr Index kHeaderBytes = 128;
constexpr Index kTagBytes = 8;
constexpr Index kMostDeflateRatio = 1032;
constexpr Index kLongestName = 63;  ///< MATLAB's own limit
/// The unset cells of a preallocated array deflate to nearly nothing, but matio allocates each.
constexpr Index kFreeUnsetCells = Index{1} << 20;

/// A part of a file, read forwards only, so that what follows the last read is never inflated.
class Stretch {
 public:
  Stretch(const InputFile& file, Index start, Index bytes, bool is_deflated)
      : file_(file), next_(start), end_(start + bytes), is_deflated_(is_deflated) {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  Stretch(const Stretch&) = delete;
  Stretch& operator=(const Stretch&) = delete;
  ~Stretch() { inflateEnd(&stream_); }

  std::uint8_t byte_at(Index offset) {
    while (offset >= block_start_ + std::ssize(block_)) {
      block_start_ += std::ssize(block_);
      if (!is_deflated_) next_ += offset - std::exchange(block_start_, offset);
      block_ = is_deflated_ ? inflate_block() : read_block();
    }
    if (offset < block_start_) refuse_damaged_mat5(file_.name);
    return block_[offset - block_start_];
  }

 private:
  static constexpr Index kBlockBytes = 16 * kKiB;

  std::string read_block() {
    if (next_ >= end_) refuse_damaged_mat5(file_.name);
    const Index count = std::min(kBlockBytes, end_ - next_);
    return file_.bytes(std::exchange(next_, next_ + count), count);
  }

  std::string inflate_block() {
    if (stream_.avail_in == 0 && next_ < end_) {
      deflated_ = read_block();
      stream_.next_in = reinterpret_cast<Bytef*>(deflated_.data());
      stream_.avail_in = deflated_.size();
    }
    std::string block(kBlockBytes, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_out = block.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    block.erase(block.size() - stream_.avail_out);
    if (status != Z_OK && block.empty()) refuse_damaged_mat5(file_.name);
    return block;
  }

  const InputFile& file_;
  Index next_;
  Index end_;
  bool is_deflated_;
  z_stream stream_{};
  std::string deflated_;
  std::string block_;
  Index block_start_ = 0;
};

struct Element {
  Index type = 0;
  Index bytes = 0;
  Index data = 0;  ///< where its data start
  Index end = 0;   ///< after any padding
};

class Walk {
 public:
  Walk(const InputFile& file, Index start, Index bytes, bool is_deflated, std::string_view wanted)
      : file_(file),
        name_(file.name),
        wanted_(wanted),
        stretch_(file, start, bytes, is_deflated),
        stored_bytes_(bytes),
        most_bytes_(is_deflated ? bytes * kMostDeflateRatio : bytes),
        is_big_endian_(file.bytes(kHeaderBytes - 2, 2) == "MI") {}

  Element element_at(Index offset) {
    const Index first = word_at(offset);
    // Up to four bytes of data may share their tag's space.
    if (first >> 16 != 0) return {first & 0xffff, first >> 16, offset + 4, offset + kTagBytes};
    const Index bytes = word_at(offset + 4);
    const Index data = offset + kTagBytes;
    if (data + bytes > most_bytes_) refuse_damaged_mat5(file_.name);
    return {first, bytes, data, data + round_up(bytes, kTagBytes)};
  }

  void check_array(const Element& array, int depth) {
    count_array(array, depth);
    if (array.type != MAT_T_MATRIX || array.bytes == 0) return;
    const Element flags = element_at(array.data);
    const Index kind = word_at(flags.data) & 0xff;
    if (kind == MAT_C_OPAQUE) return;  // it has no shape, and matio passes it over
    const Element lengths = element_at(flags.end);
    const Shape shape = shape_in(lengths);
    const Index count = element_count(shape, file_.name);
    const Element name = element_at(lengths.end);
    if (depth == 0) {
      const std::string variable = name_in(name);
      if (!wanted_.empty() && variable != wanted_) return;
      name_ = concat(file_.name, ":/", variable);
    }
    const Index body = name.end;
    if (kind == MAT_C_CELL || kind == MAT_C_FUNCTION) check_arrays(body, count, depth);
    if (kind == MAT_C_STRUCT) check_fields(body, count, depth);
    if (kind < MAT_C_DOUBLE || kind > MAT_C_UINT64 || count == 0) return;
    const Element values = element_at(body);
    const auto size = static_cast<Index>(Mat_SizeOf(static_cast<matio_types>(values.type & 31)));
    if (size > 0 && values.bytes / size >= count) {
      if (!wanted_.empty()) stretch_.byte_at(values.data + count * size - 1);
      return;
    }
    throw InputError(name_, " is damaged: it declares an array of ", shape_text(shape),
                     " but stores ", size_text(values.bytes),
                     " of it; copy or save the file again");
  }

 private:
  Index word_at(Index offset) {
    Index word = 0;
    for (int byte = 0; byte < 4; ++byte) {
      word |= Index{stretch_.byte_at(offset + byte)} << 8 * (is_big_endian_ ? 3 - byte : byte);
    }
    return word;
  }

  std::string name_in(const Element& name) {
    const Index longest = std::max(kLongestName, std::ssize(wanted_) + 1);
    std::string letters;
    for (Index at = 0; at < std::min(name.bytes, longest); ++at) {
      letters += static_cast<char>(stretch_.byte_at(name.data + at));
    }
    return letters.substr(0, letters.find('\0'));
  }

  void count_array(const Element& array, int depth) {
    if (depth > kMostNesting) {
      throw InputError(name_, " has cells or structs nested more than ", kMostNesting,
                       " deep; save the data without them");
    }
    if (array.bytes == 0 && ++unset_cells_ <= kFreeUnsetCells) return;
    const auto bytes = static_cast<double>(++arrays_ * kBytesPerPart);
    if (is_backed(bytes, stored_bytes_, true)) return;
    require_backed(name_ + ", with its cells and fields,", bytes, stored_bytes_, true);
  }

  Shape shape_in(const Element& lengths) {
    if (lengths.bytes > 4 * kMostAxes) refuse_damaged_mat5(file_.name);
    Shape shape;
    for (Index at = 0; at < lengths.bytes; at += 4) shape.push_back(word_at(lengths.data + at));
    return shape;
  }

  /// Returns where they end.
  Index check_arrays(Index offset, Index count, int depth) {
    for (Index index = 0; index < count; ++index) {
      const Element array = element_at(offset);
      check_array(array, depth + 1);
      offset = array.end;
    }
    return offset;
  }

  void check_fields(Index offset, Index count, int depth) {
    const Element name_length = element_at(offset);
    const Index bytes_per_name = std::max<Index>(1, word_at(name_length.data));
    const Element names = element_at(name_length.end);
    offset = names.end;
    for (Index field = 0; field < names.bytes / bytes_per_name && count > 0; ++field) {
      offset = check_arrays(offset, count, depth);
    }
  }

  const InputFile& file_;
  std::string name_;  ///< FILE:/variable
  std::string_view wanted_;
  Stretch stretch_;
  Index stored_bytes_;
  Index most_bytes_;
  bool is_big_endian_;
  Index arrays_ = 0;
  Index unset_cells_ = 0;
};

}  // namespace

void refuse_damaged_mat5(const std::string& name) {
  throw InputError(name, " is damaged or cut short; copy or save the file again");
}

void check_mat5_structure(const InputFile& file, std::string_view variable_name) {
  if (file.size < kHeaderBytes) refuse_damaged_mat5(file.name);
  for (Index start = kHeaderBytes; start + kTagBytes <= file.size;) {
    Walk plain(file, start, file.size - start, false, variable_name);
    const Element variable = plain.element_at(0);
    if (variable.type == MAT_T_COMPRESSED) {
      Walk inflated(file, start + variable.data, variable.bytes, true, variable_name);
      inflated.check_array(inflated.element_at(0), 0);
    } else {
      plain.check_array(variable, 0);
    }
    start += variable.data + variable.bytes;
  }
}

}  // namespace gpudist::io
