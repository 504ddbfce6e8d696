#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/pair_list.hpp"
#include "io/results/result_writer.hpp"
#include "metrics/descriptors.hpp"
#include "metrics/distance.hpp"

/// The layouts in which the matches of a collection are written.
namespace gpudist::io {

/// What is being matched. It must outlive its writer.
struct MatchSubject {
  std::vector<std::string> names;
  std::vector<Index> rows;  ///< of each image
  Index first_train = 0;    ///< where a second collection starts, or else the number of images
  PairList pairs;
  Distance distance = Distance::euclidean;
  Index bits = 0;  ///< of a descriptor, under the Hamming distance
  bool is_verified = false;
};

struct MatchWriter {
  /// Takes every pair once, in order.
  std::function<void(const MatchedPair&)> write;
  /// Publishes the file, if the writer has one of its own.
  std::function<void()> commit = [] {};
};

MatchWriter plain_writer(const MatchSubject& subject, ResultWriter& result);
/// It needs the pairs of PairList::square.
MatchWriter correspondence_writer(const MatchSubject& subject, ResultWriter& result);

// These three need names that their layout can hold.
MatchWriter colmap_writer(const MatchSubject& subject, CsvWriter& words);
// These two add to a file of their layout, unless the destination says to overwrite it.
MatchWriter hloc_writer(const MatchSubject& subject, const Destination& destination);
MatchWriter imc_writer(const MatchSubject& subject, const Destination& destination);

// Which image names other programs' match files can hold.

/// The name of an image's group in hloc's match file.
std::string hloc_key(std::string name);

// Each throws InputError naming the first paired image that its layout cannot hold.
void check_colmap_names(const MatchSubject& subject);
void check_hloc_names(const MatchSubject& subject);
void check_imc_names(const MatchSubject& subject);

}  // namespace gpudist::io
