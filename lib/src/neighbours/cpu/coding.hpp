#pragma once

// How descriptors become the operands of a product. docs/exactness.md proves the bounds.
//
// The *score* of a query and a training row is the row's `start` plus the product of their coded
// forms. Their true closeness, which falls as the measure rises, is at most the score, and above
// the score less the `slack` of both.

#include <cstdint>
#include <vector>

#include "gpudist/context.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cpu {

/// Four bytes of a coded row, or a number of its score type: float for floats, else int32.
using Word = std::uint32_t;

/// What a Word of a coded row holds.
enum class Operands {
  floats,  ///< one float32
  shorts,  ///< two int16
  bytes    ///< four bytes, signed in a query and unsigned in a training row
};

enum class Side { query, train };

/// As the bits of the score type. Only training rows have a start.
struct RowTerms {
  Word start = 0;
  Word slack = 0;
};

class Coding {
 public:
  /// The fastest exact coding of all these rows. There is at least one training row.
  Coding(const DescriptorSearch& search, InstructionSet set);

  Operands operands() const { return operands_; }
  Index words() const;

  /// Writes `words()` words.
  RowTerms encode(const std::uint8_t* row, Side side, Word* out) const;

 private:
  template <class T>
  void choose_frame(DescriptorRows train);
  template <class T>
  RowTerms encode_floats(const T* row, Side side, Word* out) const;
  template <class Operand, class T>
  RowTerms encode_integers(const T* row, Side side, Word* out) const;

  DescriptorFormat format_;
  Operands operands_ = Operands::floats;
  // Floats are coded as (value - centre) * scale, where the scale is a power of two.
  std::vector<double> centre_;
  double scale_ = 1;
};

}  // namespace gpudist::cpu
