#include "match_layout.hpp"

#include <utility>
#include <vector>

#include "option_values.hpp"

namespace gpudist::app {
namespace {

/// In the order of the enumeration.
std::vector<std::pair<std::string, MatchLayout>> layouts() {
  using enum MatchLayout;
  return {{"plain", plain},
          {"correspondence", correspondence},
          {"hloc", hloc},
          {"imc", imc},
          {"colmap", colmap}};
}

}  // namespace

MatchLayout as_match_layout(const std::string& text) { return one_of(layouts())(text); }

std::string name(MatchLayout layout) { return layouts()[static_cast<std::size_t>(layout)].first; }

io::Destination destination_for(MatchLayout layout, const std::string& out) {
  if (layout == MatchLayout::colmap) return io::Destination::parse_for_words(out);
  io::Destination destination = io::Destination::parse(out);
  const bool is_whole_hdf5 =
      destination.format == io::Destination::Format::hdf5 && destination.target.path.empty();
  if ((layout == MatchLayout::hloc || layout == MatchLayout::imc) && !is_whole_hdf5) {
    throw InputError("--layout ", name(layout), " needs an HDF5 file of its own, as in --out ",
                     "matches.h5");
  }
  return destination;
}

io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject,
                            const io::Destination& destination, Job& job) {
  if (layout == MatchLayout::hloc) return io::hloc_writer(subject, destination.target.file);
  if (layout == MatchLayout::imc) return io::imc_writer(subject, destination.target.file);
  const bool is_plain = layout == MatchLayout::plain;
  job.open_output(is_plain ? io::plain_match_header() : std::vector<std::string>());
  if (layout == MatchLayout::colmap) return io::colmap_writer(subject, *job.csv());
  const auto writer_to = [&](auto& output) {
    return is_plain ? io::plain_writer(subject, output)
                    : io::correspondence_writer(subject, output);
  };
  return job.hdf5() != nullptr ? writer_to(*job.hdf5()) : writer_to(*job.csv());
}

}  // namespace gpudist::app
