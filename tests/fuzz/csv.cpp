#include "harness.hpp"
#include "io/records/record.hpp"

namespace gpudist::fuzz {
namespace {

void read_record(const io::Record& record) {
  if (record.contents) record.contents();
  if (record.texts) require(std::ssize(record.texts()) == record.shape[0]);
  if (record.numbers) require(std::ssize(record.numbers()) == record.shape[0] * record.shape[1]);
  if (!record.member) return;
  for (const char* name : {"x", "sigma", "group", "tx"}) {
    if (const std::optional<io::Record> column = record.member(name)) read_record(*column);
  }
}

}  // namespace

void parse(std::string_view input) {
  const io::InputFile file = io::open_input(as_file(input));
  if (file.kind != io::FileKind::text) return;
  accepting_refusal([&] { read_all(io::csv_matrix(file, input.size() % 2 == 1)); });
  read_record(io::csv_record(file));
}

}  // namespace gpudist::fuzz
