#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/pair_list.hpp"
#include "io/points/point_collection.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::io {

/// A hash of the values that a job reads, whatever files hold them. It catches parts of different
/// jobs that were mixed by accident; it is not cryptographic.
class Fingerprint {
 public:
  /// Rows are read about `block_bytes` at a time.
  explicit Fingerprint(Index block_bytes) : block_bytes_(block_bytes) {}

  /// Adds each argument in turn.
  template <class... Inputs>
  void add(const Inputs&... inputs) {
    (add_one(inputs), ...);
  }

  /// 16 hexadecimal digits.
  std::string text() const;

 private:
  void add_bytes(std::span<const std::byte> bytes);
  void add_one(Index number);
  void add_one(const std::string& text);
  void add_one(const DescriptorFormat& format);
  void add_one(const RowSource& rows);
  void add_one(const PairList& pairs);
  void add_one(const PointCollection& points);
  void add_one(const Pose& pose);

  template <class T>
  void add_one(const std::vector<T>& list) {
    add_one(std::ssize(list));
    for (const T& entry : list) add_one(entry);
  }

  Index block_bytes_;
  std::uint64_t hash_ = 0;
};

}  // namespace gpudist::io
