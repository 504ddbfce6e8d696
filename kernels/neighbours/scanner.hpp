#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "gpudist/context.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cuda {

/// Searches training rows that arrive in blocks; stream/search.hpp describes the calls.
template <class Search, class Result>
class Scanner {
 public:
  using Nearest = Result;

  /// `search` holds whatever describes a search besides its rows.
  Scanner(Context& context, Options options, Timings& timings, const Search& search = {});

  std::span<std::uint8_t> staging(Index bytes);
  void start(Index queries, Index row_bytes);
  void add_queries(DescriptorRows block, Index first_row);
  void scan(DescriptorRows block, Index first_row);
  void finish(std::span<Nearest> result);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpudist::cuda
