#include "overlap/arrangement.hpp"

#include "core/parallel.hpp"
#include "gpudist/core/error.hpp"

namespace gpudist::overlap {

Catalogue::Catalogue(std::vector<PointReader> readers) : inputs(std::move(readers)) {
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const PointSets& given = inputs[input].sets;
    if (given.variances != nullptr) {
      variances = std::max(variances, kept_variances(given.spread, dimensions()));
    }
    for (Index set = 0; set < given.sets(); ++set) {
      const SetLayout& layout = sets.emplace_back(SetLayout{
          input, static_cast<int>(given.size_of(set)), given.first_of(set), points, boxes});
      points += layout.count;
      for (int level = 0; level < kLevels; ++level) boxes.at(level) += layout.boxes(level);
    }
  }
  summaries.resize(sets.size());
}

void Catalogue::summarise_on_host(int threads) {
  parallel_for(std::ssize(sets), threads, [&](Index index) {
    const SetLayout& set = sets[index];
    summaries[index] = summarise(inputs[set.input], set.first_row, set.first_row + set.count);
  });
}

void Catalogue::plan_sorting(std::string (*fault)(const PointSets&, Index)) {
  for (std::size_t index = 0; index < sets.size(); ++index) {
    SetLayout& set = sets[index];
    const Summary& summary = summaries[index];
    if (summary.first_fault != Summary::kNoRow) {
      const char* owner = inputs.size() == 1 ? "" : set.input == 0 ? " of a" : " of b";
      throw InputError("row ", summary.first_fault, owner, " ",
                       fault(inputs[set.input].sets, summary.first_fault));
    }
    if (set.count == 0) continue;
    set.curve = Curve::fit(summary, set.count, dimensions());
    key_bits = std::max(key_bits, set.curve.key_bits(dimensions()));
  }
}

}  // namespace gpudist::overlap
