// The HDF5 match files of hloc and of the Image Matching Challenge: many small datasets, and
// nothing of ours beside them.

#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include "core/floats.hpp"
#include "io/collections/match_file.hpp"
#include "io/collections/match_layouts.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

/// hloc's (dot + 1) / 2. Other distances give it for descriptors scaled to length 1.
double hloc_score(const MatchSubject& subject, double measure) {
  constexpr double kColmapSquaredNorm = 512 * 512;
  switch (subject.distance) {
    case Distance::hloc:
      return (1 - measure) / 2;
    case Distance::colmap:
      return (1 - measure / kColmapSquaredNorm) / 2;
    case Distance::hamming:
      return 1 - measure / static_cast<double>(subject.bits);
    default:
      return std::max(0.0, 1 - measure / 4);
  }
}

/// The bits of the nearest finite float16. The last bit of the float between stands for all that is
/// cut off, so that nothing is rounded twice.
std::uint16_t score_bits(double score) {
  constexpr std::uint64_t kCut = (1U << 29) - 1;
  const auto bits = std::bit_cast<std::uint64_t>(std::clamp(score, -65504.0, 65504.0));
  return rounded_to<Float16>(std::bit_cast<double>((bits | ((bits & kCut) + kCut)) & ~kCut)).bits;
}

class HlocFile {
 public:
  HlocFile(const MatchSubject& subject, const Destination& destination)
      : subject_(subject), file_(destination, kHlocKeys) {}

  void commit() { file_.commit(); }

  void write(const MatchedPair& found) const {
    const auto& [pair, matches, rejected, two_view] = found;
    const Handle group =
        file_.new_group(hloc_key(subject_.names[pair.a]) + "/" + hloc_key(subject_.names[pair.b]));
    const hsize_t queries = subject_.rows[pair.a];
    if (subject_.rows[pair.b] - 1 > std::numeric_limits<std::int16_t>::max()) {
      store_rows<std::int32_t>(group, int32_, queries, matches);
    } else {
      store_rows<std::int16_t>(group, int16_, queries, matches);
    }
    std::vector<std::uint16_t> scores(queries, 0);
    for (const Match& match : matches) {
      scores[match.rows[0]] = score_bits(hloc_score(subject_, match.measure));
    }
    file_.store(group.id(), "matching_scores0", float16_, std::array{queries}, scores.data());
  }

 private:
  template <class Row>
  void store_rows(const Handle& group, const Handle& type, hsize_t queries,
                  std::span<const Match> matches) const {
    std::vector<Row> rows(queries, -1);
    for (const Match& match : matches) rows[match.rows[0]] = static_cast<Row>(match.rows[1]);
    file_.store(group.id(), "matches0", type, std::array{queries}, rows.data());
  }

  const MatchSubject& subject_;
  MatchFile file_;
  Handle int16_ = hdf5::memory_type(ScalarType::int16);
  Handle int32_ = hdf5::memory_type(ScalarType::int32);
  Handle float16_ = hdf5::memory_type(ScalarType::float16);
};

class ImcFile {
 public:
  ImcFile(const MatchSubject& subject, const Destination& destination)
      : subject_(subject), file_(destination, kImcKeys) {}

  void commit() { file_.commit(); }

  /// The greater name comes first, whichever image had the queries.
  void write(const MatchedPair& found) const {
    const auto& [pair, matches, rejected, two_view] = found;
    const std::string& a = subject_.names[pair.a];
    const std::string& b = subject_.names[pair.b];
    const std::size_t first = a > b ? 0 : 1;
    std::vector<std::int32_t> rows(2 * matches.size());
    for (std::size_t i = 0; i < matches.size(); ++i) {
      rows[i] = matches[i].rows.at(first);
      rows[matches.size() + i] = matches[i].rows.at(1 - first);
    }
    const std::string name = std::max(a, b) + "-" + std::min(a, b);
    file_.store(file_.root(), name.c_str(), int32_, std::array<hsize_t, 2>{2, matches.size()},
                rows.data());
  }

 private:
  const MatchSubject& subject_;
  MatchFile file_;
  Handle int32_ = hdf5::memory_type(ScalarType::int32);
};

template <class File>
MatchWriter writer_of(const MatchSubject& subject, const Destination& destination) {
  const auto file = std::make_shared<File>(subject, destination);
  return {std::bind_front(&File::write, file), std::bind_front(&File::commit, file)};
}

}  // namespace

MatchWriter hloc_writer(const MatchSubject& subject, const Destination& destination) {
  return writer_of<HlocFile>(subject, destination);
}

MatchWriter imc_writer(const MatchSubject& subject, const Destination& destination) {
  return writer_of<ImcFile>(subject, destination);
}

}  // namespace gpudist::io
