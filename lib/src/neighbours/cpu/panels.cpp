#include "neighbours/cpu/panels.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::cpu {

Panels::Panels(const Ranking& ranking, Code code, DescriptorRows train,
               std::span<const Index> chosen, const Options& options)
    : frame_(ranking, code, train, Frame::Use::on_cpu),
      height_(product_kernel(options.instruction_set).panel_height),
      words_(divide_up(ranking.format.columns * bytes_of(code), kBytesOf<Word>)),
      slacks_(chosen.empty() ? train.rows : std::ssize(chosen)) {
  constexpr Index kLineWords = 16;
  const ProductKernel kernel = product_kernel(options.instruction_set);
  const Index rows = std::ssize(slacks_);
  memory_.resize(round_up(rows, height_) * (1 + words_) + kLineWords);
  const auto address = reinterpret_cast<std::uintptr_t>(memory_.data()) / sizeof(Word);
  first_ = memory_.data() + kLineWords - static_cast<Index>(address % kLineWords);

  const Index task_rows = round_up(divide_up(128 * kKiB, train.columns), height_);
  for_each_piece({0, round_up(rows, height_)}, task_rows, options.threads, [&](Range piece) {
    std::vector<Word> coded(1 + words_);
    // The last row fills its panel.
    for (Index at = piece.first; at < piece.end(); ++at) {
      if (at < rows) {
        const RowTerms terms = kernel.encode(coding(), ranking.format.type,
                                             train.row(chosen.empty() ? at : chosen[at]),
                                             Side::train, &coded[1], coded[0]);
        slacks_[at] = terms.is_loose ? HUGE_VALF : terms.slack;
      }
      Word* lane = first_ + at / height_ * height_ * (1 + words_) + at % height_;
      for (const Word word : coded) *std::exchange(lane, lane + height_) = word;
    }
  });
}

}  // namespace gpudist::cpu
