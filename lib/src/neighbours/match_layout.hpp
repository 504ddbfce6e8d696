#pragma once

#include <optional>
#include <string>

#include "io/collections/match_layouts.hpp"
#include "job/run.hpp"

namespace gpudist {

/// The values of featmatch's `layout`.
enum class MatchLayout { plain, correspondence, hloc, imc, colmap };

MatchLayout as_match_layout(const std::string& text);
std::string name(MatchLayout layout);

/// Reads `out`, and refuses a kind of file that the layout does not go into.
io::Destination destination_for(MatchLayout layout, const JobOptions& options);

/// The layout that a merge writes: `asked`, or else the one that the shards were run with. Refuses
/// one that needs other pairs than the parts hold.
MatchLayout merged_layout(const io::Part& part, std::optional<MatchLayout> asked);

/// Starts the output: the job's own, a part, or a file in another program's layout.
io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject, Job& job);

}  // namespace gpudist
