#include "harness.hpp"
#include "io/records/mat5_structure.hpp"

namespace gpudist::fuzz {
namespace {

/// Reads the last value of each array, until `budget` arrays have been visited.
void visit(const io::MatArray& array, int& budget) {
  if (array.kind == io::MatArray::Kind::other) return;
  if (array.kind == io::MatArray::Kind::numbers) {
    const Index count = io::element_count(array.shape, array.name);
    const Index size = bytes_of(array.stored_type);
    double value = 0;
    if (count > 0) array.bytes->read(array.body + (count - 1) * size, size, &value);
    return;
  }
  for (const Index offset : io::part_offsets(array, array.name)) {
    if (--budget < 0) return;
    visit(io::part_at(array, offset, array.name), budget);
  }
}

}  // namespace

void parse(std::string_view input) {
  const io::InputFile file = io::open_input(as_file(input));
  if (!io::is_mat5(file)) return;
  int budget = 200;
  for (const io::MatArray& variable : io::mat_variables(file)) visit(variable, budget);
}

}  // namespace gpudist::fuzz
