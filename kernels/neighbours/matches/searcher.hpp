#pragma once

#include <vector>

#include "kernels/neighbours/matches/batch.hpp"
#include "kernels/neighbours/scan/packer.hpp"

namespace gpudist::cuda::matches {

/// Packs images that are on the device, and queues scans between them on the context's stream.
class Searcher {
 public:
  Searcher(const DescriptorFormat& format, Kernel kernel) : format_(format), kernel_(kernel) {}

  /// Image i is rows offsets[i] to offsets[i + 1] - 1, which must stay where they are.
  void hold(Context::State& context, Code code, std::span<const Index> offsets,
            DescriptorRows rows);
  /// Codes the same images otherwise.
  void pack(Context::State& context, Code code);

  Index images() const { return std::ssize(images_); }
  Index rows_of(int image) const { return images_[image].count; }

  /// The bytes that a search and its reverse need at the least.
  Index search_bytes(Index queries, Index train_rows) const;

  /// Plans and scans searches, of which the caller sets the images, the queries and the first slot;
  /// none is empty. For reverse searches, `slots` has the survivors. The batch is good until the
  /// next call.
  Batch scan(Context::State& context, std::vector<Search> searches,
             const MatchSlots* slots = nullptr);

 private:
  DescriptorFormat format_;
  Kernel kernel_;
  DescriptorRows rows_;
  std::vector<scan::Image> images_;
  const scan::Image* device_images_ = nullptr;
  Index positions_ = 0;
  scan::DeviceFrame frame_;
  scan::PackedRows packed_;
  scan::ScanKernel scan_;
  scan::PackedBuffer packed_buffer_, gathered_;
  Buffer image_buffer_, searches_, shares_, share_count_, lists_;
};

}  // namespace gpudist::cuda::matches
