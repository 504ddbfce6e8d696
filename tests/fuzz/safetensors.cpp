#include "io/models/safetensors.hpp"

#include "harness.hpp"

namespace gpudist::fuzz {
namespace {

void read_header(std::string_view bytes) {
  const io::InputFile file = io::open_input(as_file(bytes));
  if (file.kind != io::FileKind::safetensors) return;
  for (const io::SafetensorsEntry& entry : io::read_safetensors_header(file)) {
    require(std::ssize(file.bytes(entry.offset, entry.bytes)) == entry.bytes);
    if (!entry.type) continue;
    require(io::element_count(entry.shape, entry.name) * bytes_of(*entry.type) == entry.bytes);
  }
}

}  // namespace

void parse(std::string_view input) {
  accepting_refusal([&] { read_header(input); });
  // Few mutations keep the header's length true, so this mends it.
  const std::size_t end = input.rfind('}') + 1;
  if (end <= sizeof end) return;
  std::string mended(input);
  const std::size_t length = end - sizeof end;
  mended.replace(0, sizeof length, reinterpret_cast<const char*>(&length), sizeof length);
  read_header(mended);
}

}  // namespace gpudist::fuzz
