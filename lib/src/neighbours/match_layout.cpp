#include "neighbours/match_layout.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "io/collections/match_names.hpp"
#include "io/parts/match_parts.hpp"
#include "merge.hpp"
#include "option_values.hpp"

namespace gpudist {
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

/// Names that the layout cannot hold are refused now, not after all shards have run.
io::MatchWriter open_part(MatchLayout layout, const io::MatchSubject& subject, Job& job) {
  if (layout == MatchLayout::hloc) io::check_hloc_names(subject);
  if (layout == MatchLayout::imc) io::check_imc_names(subject);
  if (layout == MatchLayout::colmap) io::check_colmap_names(subject);
  job.open_output({});
  job.hdf5()->attribute("shard_layout", name(layout));
  return io::part_writer(subject, *job.hdf5());
}

}  // namespace

MatchLayout as_match_layout(const std::string& text) { return one_of(layouts())(text); }

std::string name(MatchLayout layout) { return layouts()[static_cast<std::size_t>(layout)].first; }

io::Destination destination_for(MatchLayout layout, const JobOptions& options) {
  const std::string& out = options.out;
  if (options.shard && io::Destination::names_hdf5(out)) return io::Destination::parse(out);
  if (layout == MatchLayout::colmap) return io::Destination::parse_for_words(out);
  io::Destination destination = io::Destination::parse(out);
  const bool is_whole_hdf5 =
      destination.format == io::Destination::Format::hdf5 && destination.target.path.empty();
  if ((layout == MatchLayout::hloc || layout == MatchLayout::imc) && !is_whole_hdf5) {
    throw InputError("`layout` ", name(layout), " needs an HDF5 file of its own, as in `out` ",
                     "matches.h5");
  }
  return destination;
}

MatchLayout merged_layout(const io::Part& part, std::optional<MatchLayout> asked) {
  const std::string stored = part.text("shard_layout");
  const auto known = layouts();
  const auto entry = std::ranges::find(known, stored, [](const auto& each) { return each.first; });
  if (entry == known.end()) part.refuse_damaged("names the unknown layout '" + stored + "'");
  const MatchLayout layout = asked.value_or(entry->second);
  if ((layout == MatchLayout::correspondence) != (entry->second == MatchLayout::correspondence)) {
    throw InputError(part.source.text(), " holds the pairs of `layout` ", stored, ", and `layout` ",
                     name(layout), " needs others; run the shards with `layout` ", name(layout));
  }
  return layout;
}

io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject, Job& job) {
  if (job.writes_part()) return open_part(layout, subject, job);
  if (layout == MatchLayout::hloc) return io::hloc_writer(subject, job.destination());
  if (layout == MatchLayout::imc) return io::imc_writer(subject, job.destination());
  const bool is_plain = layout == MatchLayout::plain;
  job.open_output(is_plain ? io::plain_match_header() : std::vector<std::string>());
  if (layout == MatchLayout::colmap) return io::colmap_writer(subject, *job.csv());
  if (io::Hdf5Result* result = job.hdf5()) result->attribute("layout", name(layout));
  const auto writer_to = [&](auto& output) {
    return is_plain ? io::plain_writer(subject, output)
                    : io::correspondence_writer(subject, output);
  };
  return job.hdf5() != nullptr ? writer_to(*job.hdf5()) : writer_to(*job.csv());
}

void merge_featmatch(const Merge& merge) {
  const io::MatchSubject subject = io::read_subject(merge.parts, merge.reading);
  if (merge.layout == MatchLayout::correspondence &&
      subject.pairs != PairList::square(static_cast<std::int32_t>(subject.names.size()))) {
    throw InputError("the parts of ", merge.parts[0].source.text(), " are damaged: they do not ",
                     "pair every image with every image; run the shards again");
  }
  const io::MatchWriter writer = open_writer(merge.layout, subject, merge.job);
  io::replay_matches(merge.parts, subject, merge.reading, writer);
  writer.commit();
}

}  // namespace gpudist
