#pragma once

#include <span>

#include "core/scalars.hpp"
#include "gpudist/result.hpp"
#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

Comparison compare(const Hdf5Object& expected, const Hdf5Object& got,
                   const CompareOptions& options);
Comparison compare_text(const InputFile& expected, const InputFile& got,
                        const CompareOptions& options);

/// The differences within one dataset or column. A value's `place` is a number of the caller's.
class Tally {
 public:
  /// With `is_exact`, the tolerances do not apply.
  Tally(const CompareOptions& options, bool is_exact) : options_(options), is_exact_(is_exact) {}

  void add_equal(Index count) { values_ += count; }
  void add_text(Index place, std::string_view expected, std::string_view got);
  void add_number(Index place, ExactNumber expected, ExactNumber got);

  bool differs() const { return differing_ > 0; }
  Index first_place() const { return first_place_; }
  /// The line for a tally that differs. `where` is its first place, in words.
  std::string text(const std::string& name, const std::string& where) const;

 private:
  CompareOptions options_;
  bool is_exact_;
  Index values_ = 0;
  Index differing_ = 0;
  Index first_place_ = 0;
  std::string first_values_;
  ExactNumber largest_ = 0;
  ExactNumber squares_ = 0;
};

/// Writes the rotation `got`, an angle or a quaternion, in the form that is nearest to `expected`.
void align_rotation(std::span<const ExactNumber> expected, std::span<ExactNumber> got);

/// "expected 'a', got 'b'", with long texts cut down to where they part.
std::string expected_and_got(std::string_view expected, std::string_view got);

}  // namespace gpudist::io
