#pragma once

#include <string>

#include "gpudist/io/collections/match_layouts.hpp"
#include "job.hpp"

namespace gpudist::app {

/// The values of featmatch's --layout.
enum class MatchLayout { plain, correspondence, hloc, imc, colmap };

MatchLayout as_match_layout(const std::string& text);
std::string name(MatchLayout layout);

/// Reads --out, and refuses a kind of file that the layout does not go into.
io::Destination destination_for(MatchLayout layout, const std::string& out);

/// Starts the output: the job's own, or a file in another program's layout.
io::MatchWriter open_writer(MatchLayout layout, const io::MatchSubject& subject,
                            const io::Destination& destination, Job& job);

}  // namespace gpudist::app
