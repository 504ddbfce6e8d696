#pragma once

// What the names in a checkpoint mean. conventions.cpp holds all that is known of them.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

enum class Meaning {
  // Of a parameter: the last part of a tensor's name.
  weight,
  kernel,  ///< a weight whose outputs come last
  packed_weight,
  recurrent_weight,
  bias,
  query_bias,
  key_bias,
  value_bias,
  gain,
  shift,
  mean,
  statistic,
  mask,
  scale,  ///< that quantised weights are multiplied by
  activation_scale,
  packing,  ///< needed to decode weights in some other way
  optimizer_state,
  // Of a module.
  optimizer,
  linear,
  convolution,
  depthwise,
  pointwise,  ///< the second half of a separable convolution
  transposed,
  maybe_transposed,
  never_transposed,
  turned,    ///< may be stored as (in, out)
  widening,  ///< has more outputs than inputs
  embedding,
  normalisation,
  batch_normalisation,
  recurrent,
  attention,
  splits_heads,
  joins_heads,
  inner,  ///< never the last layer
  head,
  within_head,  ///< not the last layer of a head
  router,
  experts,
  waist,  ///< between the halves of a U-Net
  stack,  ///< of numbered blocks
  merge,
  channelwise,
  // Where a module comes among its siblings, in this order.
  entry,
  early,
  middle,
  late,
  exit,
  // Of other words.
  layer_word,
  norm_word,
  turned_model,  ///< a `model_type` whose layers that may be turned are
  side_file      ///< what a framework loads beside the weights
};

/// One part of a name, such as `conv2_1`.
struct Word {
  explicit Word(std::string_view spelling);

  bool means(Meaning meaning) const { return (meanings >> static_cast<int>(meaning) & 1) != 0; }
  bool is_number() const { return stem.empty() && !numbers.empty(); }

  std::string text;                 ///< in lower case
  std::vector<std::string> tokens;  ///< "conv", "2", "1"
  std::string stem;                 ///< the tokens that are no numbers, joined by _
  std::vector<Index> numbers;
  std::uint64_t meanings = 0;
};

/// Gives words their meanings, and keeps them.
class Dictionary {
 public:
  const Word& operator[](const std::string& spelling);

 private:
  std::map<std::string, Word> words_;
  std::map<std::string, std::uint64_t> meanings_;  ///< by stem
};

/// Whether the table lists `text`, just as it is.
bool means(const std::string& text, Meaning meaning);

/// Blocks whose names do not tell which batch normalisation follows which layer. Each text names
/// layers, each with its normalisation. The first that fits a block applies.
std::span<const std::string_view> normalised_blocks();

}  // namespace gpudist::io
