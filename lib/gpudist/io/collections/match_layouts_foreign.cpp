// The HDF5 match files of hloc and of the Image Matching Challenge: many small datasets, and
// nothing of ours beside them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "gpudist/io/collections/match_layouts.hpp"
#include "gpudist/io/collections/match_names.hpp"
#include "gpudist/io/hdf5/hdf5_output.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

/// Keeps what Output would make anew for each object, which costs as much as the object itself.
class ForeignFile {
 public:
  explicit ForeignFile(const std::string& name)
      : output_(name, hdf5::Output::Start::for_many_objects) {}

  hid_t root() const { return output_.root(); }
  void commit() { output_.commit(); }

  /// Also creates the groups above it.
  Handle new_group(const std::string& path) const {
    return Handle(output_.check(
        H5Gcreate2(root(), path.c_str(), link_.id(), group_creation_.id(), H5P_DEFAULT)));
  }

  void store(hid_t parent, const char* name, const Handle& type,
             std::initializer_list<hsize_t> shape, const void* values) const {
    const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.begin(), nullptr));
    const Handle dataset(output_.check(H5Dcreate2(parent, name, type.id(), space.id(), H5P_DEFAULT,
                                                  dataset_creation_.id(), H5P_DEFAULT)));
    if (std::ranges::count(shape, 0) > 0) return;
    output_.check(H5Dwrite(dataset.id(), type.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  }

 private:
  static Handle link_creation() {
    Handle list(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(list.id(), 1);
    return list;
  }

  hdf5::Output output_;
  Handle link_ = link_creation();
  Handle group_creation_ = hdf5::without_timestamps(H5P_GROUP_CREATE);
  Handle dataset_creation_ = hdf5::without_timestamps(H5P_DATASET_CREATE);
};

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

/// The bits of the nearest finite float16, ties to even.
std::uint16_t float16_bits(double value) {
  constexpr double kLargest = 65504;
  const double magnitude = std::min(std::abs(value), kLargest);
  const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
  // A fraction that rounds up to 2048 carries into the exponent.
  const auto fraction = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + fraction;
}

class HlocFile {
 public:
  HlocFile(const MatchSubject& subject, const std::string& name) : subject_(subject), file_(name) {}

  void commit() { file_.commit(); }

  void write(ImagePair pair, std::span<const Match> matches) const {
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
      scores[match.rows[0]] = float16_bits(hloc_score(subject_, match.measure));
    }
    file_.store(group.id(), "matching_scores0", float16_, {queries}, scores.data());
  }

 private:
  template <class Row>
  void store_rows(const Handle& group, const Handle& type, hsize_t queries,
                  std::span<const Match> matches) const {
    std::vector<Row> rows(queries, -1);
    for (const Match& match : matches) rows[match.rows[0]] = static_cast<Row>(match.rows[1]);
    file_.store(group.id(), "matches0", type, {queries}, rows.data());
  }

  const MatchSubject& subject_;
  ForeignFile file_;
  Handle int16_ = hdf5::memory_type(ScalarType::int16);
  Handle int32_ = hdf5::memory_type(ScalarType::int32);
  Handle float16_ = hdf5::memory_type(ScalarType::float16);
};

class ImcFile {
 public:
  ImcFile(const MatchSubject& subject, const std::string& name) : subject_(subject), file_(name) {}

  void commit() { file_.commit(); }

  /// The greater name comes first, whichever image had the queries.
  void write(ImagePair pair, std::span<const Match> matches) const {
    const std::string& a = subject_.names[pair.a];
    const std::string& b = subject_.names[pair.b];
    const std::size_t first = a > b ? 0 : 1;
    std::vector<std::int32_t> rows(2 * matches.size());
    for (std::size_t i = 0; i < matches.size(); ++i) {
      rows[i] = matches[i].rows.at(first);
      rows[matches.size() + i] = matches[i].rows.at(1 - first);
    }
    const std::string name = std::max(a, b) + "-" + std::min(a, b);
    file_.store(file_.root(), name.c_str(), int32_, {2, matches.size()}, rows.data());
  }

 private:
  const MatchSubject& subject_;
  ForeignFile file_;
  Handle int32_ = hdf5::memory_type(ScalarType::int32);
};

template <class File>
MatchWriter writer_of(const MatchSubject& subject, const std::string& name) {
  const auto file = std::make_shared<File>(subject, name);
  return {std::bind_front(&File::write, file), std::bind_front(&File::commit, file)};
}

}  // namespace

MatchWriter hloc_writer(const MatchSubject& subject, const std::string& file) {
  check_hloc_names(subject);
  return writer_of<HlocFile>(subject, file);
}

MatchWriter imc_writer(const MatchSubject& subject, const std::string& file) {
  check_imc_names(subject);
  return writer_of<ImcFile>(subject, file);
}

}  // namespace gpudist::io
