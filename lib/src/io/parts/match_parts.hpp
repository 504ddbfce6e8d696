#pragma once

// The parts of featmatch: the plain layout, and what any other layout needs beside it.

#include "io/collections/match_layouts.hpp"
#include "io/parts/part_rows.hpp"

namespace gpudist::io {

/// Takes the pairs of one part. `subject` is that of the whole job.
MatchWriter part_writer(const MatchSubject& subject, ResultWriter& result);

/// The subject of the whole job.
MatchSubject read_subject(const Parts& parts, PartReading reading);

/// Hands `writer` every pair as the unsharded job would.
void replay_matches(const Parts& parts, const MatchSubject& subject, PartReading reading,
                    const MatchWriter& writer);

}  // namespace gpudist::io
