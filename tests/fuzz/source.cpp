// Names are only looked up, never opened. scripts/fuzz runs this in a folder whose names hold
// colons.

#include "harness.hpp"
#include "io/results/destination.hpp"

void gpudist::fuzz::parse(std::string_view input) {
  const std::string text(input.substr(0, input.find('\0')));  // as an argument ends
  const Source source = Source::parse(text);
  require(source.text() == text && (source.path.empty() || source.path.starts_with('/')));
  accepting_refusal([&] { io::Destination::parse_for_words(text); });
  io::Destination::parse(text);
}
