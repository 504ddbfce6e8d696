#pragma once

#include <vector>

#include "kernels/neighbours/descriptors/search.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda::descriptors {

bool can_run(const Device& device, Kernel kernel, const DescriptorFormat& format);

/// The kernel that the options force, or else the fastest. Throws if a forced one cannot run.
Kernel choose_kernel(const Device& device, const Options& options, const DescriptorFormat& format);

/// The device memory that packing one row takes, at most.
Index packed_bytes_per_row(const DescriptorFormat& format);

/// Packs images that are on the device, and queues scans between them on the context's stream.
class Searcher {
 public:
  /// The images' rows must stay where they are. `sample` is a stretch of them.
  void hold(Context::State& context, const DescriptorFormat& format, Kernel kernel,
            std::vector<Image> images, DescriptorRows sample, const double* root_weights = nullptr);

  Index rows_of(int image) const { return images_[image].count; }

  /// The bytes of lists that a search needs at the least.
  static Index list_bytes(Index queries, Index train_rows);

  /// Plans and scans searches, of which the caller sets the images, the queries and the first slot;
  /// none is empty. For reverse searches, `slots` has the survivors. The batch is good until the
  /// next call. Training images get about `least_splits` splits or more, if they are long enough.
  Batch scan(Context::State& context, std::vector<Search> searches,
             const MatchSlots* slots = nullptr, Index least_splits = 1);

 private:
  std::vector<Image> images_;
  PackedImages packed_;
  ScanKernel kernel_;
  Buffer image_buffer_;
  Buffer tiles_;
  Buffer terms_;
  Buffer frame_;
  Buffer centre_;
  Buffer searches_;
  Buffer lists_;
};

/// Queues a search whose arrays are all on the device, and the merging of its neighbours, numbered
/// from `first_row`, into `nearest`.
void fold(Context::State& context, const DescriptorSearch& search, Index first_row,
          TwoMeasured* nearest, Kernel kernel, Index scratch_bytes);

}  // namespace gpudist::cuda::descriptors
