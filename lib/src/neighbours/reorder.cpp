#include "neighbours/reorder.hpp"

#include <array>

#include "core/stopwatch.hpp"

namespace gpudist {

Reorderer::Reorderer(Index pairs, const PairSink& sink, double& seconds)
    : sink_(sink), seconds_(seconds), places_(pairs) {}

void Reorderer::add(std::span<const Index> numbers, const PairMatches& found) {
  Index due = 0;
  while (due < found.pairs() && numbers[due] == next_ + due) ++due;
  if (due > 0) sink_({next_, found.offsets.first(due + 1), found.matches, found.two_views});
  next_ += due;
  if (due < found.pairs()) keep(numbers, found, due);
  pass_on_waiting();
}

void Reorderer::keep(std::span<const Index> numbers, const PairMatches& found, Index first) {
  const PhaseTimer timer(seconds_);
  if (!file_) file_.emplace("matches that wait for their turn");
  two_view_.resize(found.two_views.empty() ? 0 : 1);
  std::vector<std::byte> bytes;
  const auto append = [&](std::span<const std::byte> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
  };
  for (Index i = first; i < found.pairs(); ++i) {
    const Index count = found.offsets[i + 1] - found.offsets[i];
    places_[numbers[i]] = {file_->size() + std::ssize(bytes), count};
    append(std::as_bytes(found.matches.subspan(found.offsets[i], count)));
    if (!two_view_.empty()) append(std::as_bytes(found.two_views.subspan(i, 1)));
  }
  file_->append(bytes);
}

void Reorderer::pass_on_waiting() {
  if (!file_) return;
  const ScratchFile& file = *file_;
  for (; next_ < std::ssize(places_) && places_[next_].offset >= 0; ++next_) {
    const Place& place = places_[next_];
    buffer_.resize(place.count);
    timed(seconds_, [&] {
      file.read(place.offset, std::as_writable_bytes(std::span(buffer_)));
      file.read(place.offset + place.count * kBytesOf<Match>,
                std::as_writable_bytes(std::span(two_view_)));
    });
    const std::array<Index, 2> offsets{0, place.count};
    sink_({next_, offsets, buffer_, two_view_});
  }
}

}  // namespace gpudist
