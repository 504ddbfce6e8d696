#include "neighbours/cpu/panels.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::cpu {

Panels::Panels(const DescriptorSearch& search, Index height, const Options& options)
    : coding_(search, options.instruction_set),
      height_(height),
      panel_words_(height * (kTerms + coding_.words())) {
  constexpr Index kLineWords = 16;
  const DescriptorRows train = search.train;
  words_.resize(divide_up(train.rows, height) * panel_words_ + kLineWords);
  const auto address = reinterpret_cast<std::uintptr_t>(words_.data()) / sizeof(Word);
  first_word_ = kLineWords - static_cast<Index>(address % kLineWords);

  const Index task_rows = round_up(divide_up(256 * kKiB, train.columns), height);
  parallel_for(divide_up(train.rows, task_rows), options.threads, [&](Index task) {
    std::vector<Word> coded(kTerms + coding_.words());
    const Index end = std::min((task + 1) * task_rows, train.rows);
    for (Index row = task * task_rows; row < end; ++row) {
      const RowTerms terms = coding_.encode(train.row(row), Side::train, &coded[kTerms]);
      coded[0] = terms.start;
      coded[1] = terms.slack;
      Word* lane = &words_[first_word_ + row / height * panel_words_ + row % height];
      for (Index i = 0; i < std::ssize(coded); ++i) lane[i * height] = coded[i];
    }
  });
}

}  // namespace gpudist::cpu
