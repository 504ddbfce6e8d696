#include "harness.hpp"

void gpudist::fuzz::parse(std::string_view input) {
  const io::InputFile file = io::open_input(as_file(input));
  if (file.kind != io::FileKind::npy) return;
  const io::NpyHeader header = io::read_npy_header(file);
  for (const bool transpose : {false, true}) read_all(io::npy_matrix(file, header, transpose));
}
