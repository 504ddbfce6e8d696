#include "gpudist/problems/overlap/arrangement.hpp"

#include "gpudist/core/error.hpp"
#include "gpudist/core/parallel.hpp"

namespace gpudist::overlap {
namespace {

Curve fit_curve(const Summary& summary, int count, int dimensions) {
  // With the class and a million sets' numbers, a key then fits in 64 bits.
  constexpr int kMostCurveBits = 42;
  // Short keys sort sooner. A large set gets spare bits, lest a stray point make its cells coarse.
  const int spare_bits = count <= 4096 ? 0 : 8;
  const int count_bits = static_cast<int>(std::bit_width(static_cast<unsigned>(count)));
  const int bits = std::min(count_bits / dimensions + spare_bits, kMostCurveBits / dimensions);
  return {.origin = summary.box.low,
          .cells_per_unit = (1 << bits) / std::max(summary.box.widest(), kSmallestVariance),
          .bits = bits,
          .typical_exponent = static_cast<int>(summary.exponent_sum / count)};
}

}  // namespace

Catalogue::Catalogue(std::vector<PointReader> readers) : inputs(std::move(readers)) {
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const PointSets& given = inputs[input].sets;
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
    set.curve = fit_curve(summary, set.count, dimensions());
    key_bits = std::max(key_bits, set.curve.key_bits(dimensions()));
    variances = std::max(variances, kept_variances(summary.spread, dimensions()));
  }
}

}  // namespace gpudist::overlap
