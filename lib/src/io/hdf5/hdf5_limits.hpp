#pragma once

// Private to io/. What input_policy.hpp means for HDF5.

#include <mutex>
#include <set>
#include <string>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_handle.hpp"
#include "io/shape.hpp"

namespace gpudist::io::hdf5 {

struct ExternalDataError : InputError {
  using InputError::InputError;
};

/// Opens the object at `path`; empty if that fails. Unless the policy allows it, refuses one that
/// lies in another file or keeps its values there, without opening that file: ExternalDataError.
Handle open_within_policy(const InputPolicy& policy, const Handle& file, const std::string& path,
                          const std::string& name);

/// Throws the InputError for a dataset with values that are stored nowhere.
[[noreturn]] void refuse_unwritten(const std::string& name, const std::string& what);

/// Refuses the datasets of one file that were not written in full, or declare far more than they
/// store. They share its free bytes.
class SizeCheck {
 public:
  explicit SizeCheck(InputPolicy policy) : policy_(std::move(policy)) {}

  const InputPolicy& policy() const { return policy_; }
  /// Any thread may call this.
  void require(const Handle& dataset, const std::string& name);

 private:
  void require_stored(const Handle& dataset, const std::string& name);
  bool admit_written(const std::string& name, double bytes);

  InputPolicy policy_;
  std::mutex mutex_;
  std::set<std::string> written_;
  double written_bytes_ = 0;
};

// not find.

using SourceVisitor = std::function<void(const Handle& dataset, const std::string& name)>;

/// Visits the datasets that store the values of `dataset`: usually itself alone. Refuses one that
/// is its own source and, unless it `allows_gaps`, one whose sources leave values out.
void for_each_stored_source(const Handle& dataset, const std::string& name, bool allows_gaps,
                            const SourceVisitor& visit);

}  // namespace gpudist::io::hdf5
