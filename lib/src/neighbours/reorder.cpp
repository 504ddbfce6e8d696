#include "neighbours/reorder.hpp"

#include <array>

#include "core/stopwatch.hpp"

namespace gpudist {

Reorderer::Reorderer(Index pairs, const PairSink& sink, double& seconds)
    : sink_(sink), seconds_(seconds), places_(pairs) {}

void Reorderer::add(std::span<const Index> numbers, const PairMatches& found) {
  const Index pairs = std::ssize(found.offsets) - 1;
  Index due = 0;
  while (due < pairs && numbers[due] == next_ + due) ++due;
  if (due > 0)
    sink_({next_, found.offsets.first(due + 1), found.matches.first(found.offsets[due])});
  next_ += due;
  if (due < pairs) keep(numbers.subspan(due), found.offsets.subspan(due), found.matches);
  pass_on_waiting();
}

void Reorderer::keep(std::span<const Index> numbers, std::span<const Index> offsets,
                     std::span<const Match> matches) {
  const PhaseTimer timer(seconds_);
  if (!file_) file_.emplace("matches that wait for their turn");
  for (Index i = 0; i + 1 < std::ssize(offsets); ++i) {
    places_[numbers[i]] = {file_->size() + (offsets[i] - offsets[0]) * kBytesOf<Match>,
                           offsets[i + 1] - offsets[i]};
  }
  file_->append(std::as_bytes(matches.subspan(offsets[0], offsets.back() - offsets[0])));
}

void Reorderer::pass_on_waiting() {
  if (!file_) return;
  const ScratchFile& file = *file_;
  for (; next_ < std::ssize(places_) && places_[next_].offset >= 0; ++next_) {
    const Place& place = places_[next_];
    buffer_.resize(place.count);
    timed(seconds_, [&] { file.read(place.offset, std::as_writable_bytes(std::span(buffer_))); });
    const std::array<Index, 2> offsets{0, place.count};
    sink_({next_, offsets, buffer_});
  }
}

}  // namespace gpudist
