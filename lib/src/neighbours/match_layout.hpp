#pragma once

#include "io/collections/colmap_matches.hpp"
#include "job/run.hpp"

namespace gpudist {

inline std::string name(MatchLayout layout) {
  return kMatchLayouts.at(static_cast<std::size_t>(layout));
}

/// Reads `out`, and refuses a kind of output that the layout does not go into.
std::optional<io::Destination> destination_for(MatchLayout layout, const Output& output);

/// Locks the database that the run writes to; null if it writes to none.
io::TargetDatabase open_database(const Run& run);
io::MatchWriter writer_of(io::ColmapMatches& tables);

/// Starts any other output: the run's own, a part, or a file in another program's layout.
io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject, Run& run);

}  // namespace gpudist
