#include "neighbours/match_layout.hpp"

#include "io/parts/match_parts.hpp"

namespace gpudist {

std::optional<io::Destination> destination_for(MatchLayout layout, const Output& output) {
  if (!output.out && layout <= MatchLayout::correspondence) return std::nullopt;
  if (!output.out) throw InputError("`layout = ", name(layout), "` is that of a file; set `out`");
  const std::string& out = *output.out;
  if (lower_case(out).ends_with(".db") && !io::Destination::names_hdf5(out)) {
    if (layout == MatchLayout::plain || layout == MatchLayout::colmap)
      return io::Destination{io::Destination::Format::database, {out, ""}};
    throw InputError("`layout = ", name(layout),
                     "` does not go into COLMAP's database; leave it out");
  }
  if (output.shard && io::Destination::names_hdf5(out)) return io::Destination::parse(out);
  if (layout == MatchLayout::colmap) return io::Destination::parse_for_words(out);
  io::Destination destination = io::Destination::parse(out);
  const bool is_whole_hdf5 =
      destination.format == io::Destination::Format::hdf5 && destination.target.path.empty();
  if ((layout == MatchLayout::hloc || layout == MatchLayout::imc) && !is_whole_hdf5) {
    throw InputError("`layout = ", name(layout),
                     "` needs an HDF5 file of its own, as in `out = matches.h5`");
  }
  return destination;
}

io::TargetDatabase open_database(const Run& run) {
  if (!run.writes(io::Destination::Format::database)) return nullptr;
  return std::make_shared<io::Database>(run.destination().value().target.file);
}

io::MatchWriter writer_of(io::ColmapMatches& tables) {
  return {std::bind_front(&io::ColmapMatches::write, &tables), [&tables] { tables.commit(); }};
}

io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject, Run& run) {
  using enum MatchLayout;
  // Names that the layout cannot hold are refused now, not after all shards have run.
  if (layout == hloc) io::check_hloc_names(subject);
  if (layout == imc) io::check_imc_names(subject);
  if (layout == colmap) io::check_colmap_names(subject);
  if (run.writes_part()) {
    run.result().attribute("shard_layout", name(layout));
    return io::part_writer(subject, run.result());
  }
  if (layout == hloc) return io::hloc_writer(subject, run.destination().value());
  if (layout == imc) return io::imc_writer(subject, run.destination().value());
  if (layout == colmap) return io::colmap_writer(subject, *run.result().csv());
  run.result().attribute("layout", name(layout));
  return (layout == plain ? io::plain_writer : io::correspondence_writer)(subject, run.result());
}

}  // namespace gpudist
