#include "io/matrices/matrix_source.hpp"

#include <cstring>
#include <map>

#include "io/csv/csv_table.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

bool is_frame(const Hdf5Object& object) {
  return !object.is_dataset() && object.text_attribute("pandas_type").has_value();
}

std::vector<std::string> labels_in(const Hdf5Object& dataset) {
  const DatasetInfo info = describe(dataset);
  if (!info.type)
    return DatasetReader(dataset).read_strings({Shape(info.shape.size()), info.shape});
  std::vector<std::string> labels;
  for (const double label : hdf5_record(dataset).read()) labels.push_back(concat(label));
  return labels;
}

/// The blocks side by side, in a type that holds them all.
MatrixSource side_by_side(const std::vector<MatrixSource>& blocks) {
  if (blocks.size() == 1) return blocks[0];
  MatrixSource all{.type = blocks[0].type};
  for (const MatrixSource& block : blocks) {
    all.type = common_descriptor_type(all.type, block.type);
    all.columns += block.columns;
  }
  std::vector<RowSource> parts;
  parts.reserve(blocks.size());
  for (const MatrixSource& block : blocks) parts.push_back(as_numbers(block, all.type));
  const Index width = all.columns * bytes_of(all.type);
  all.rows = {parts[0].rows, width, [parts, width](Index first, Index count, std::uint8_t* out) {
                for (const RowSource& part : parts) {
                  std::vector<std::uint8_t> bytes(count * part.row_bytes);
                  part.read(first, count, bytes.data());
                  for (Index row = 0; row < count; ++row) {
                    std::memcpy(out + row * width, &bytes[row * part.row_bytes], part.row_bytes);
                  }
                  out += part.row_bytes;
                }
              }};
  return all;
}

}  // namespace

std::optional<Hdf5Object> find_frame(const Hdf5Object& object) {
  if (object.is_dataset()) return std::nullopt;
  if (is_frame(object)) return object;
  if (!object.text_attribute("PYTABLES_FORMAT_VERSION")) return std::nullopt;
  std::map<std::string, Hdf5Object> frames;
  for (const Hdf5Object& dataset : object.datasets()) {
    const std::string parent = dataset.path().substr(0, dataset.path().rfind('/'));
    if (const Hdf5Object group = object.at(parent); is_frame(group)) frames.emplace(parent, group);
  }
  if (frames.empty()) return std::nullopt;
  if (frames.size() == 1) return frames.begin()->second;
  throw InputError(object.name(), " holds ", frames.size(), " pandas frames; name one, such as ",
                   frames.begin()->second.name());
}

MatrixSource frame_matrix(const Hdf5Object& frame, const TableChoice& choice, bool transpose) {
  if (frame.text_attribute("pandas_type") != "frame" || !frame.find("axis0") || transpose) {
    throw InputError(frame.name(), " is from pandas, and is read only as a plain frame in the ",
                     "fixed format, without `transpose`; save its to_numpy() with numpy.save");
  }
  const std::vector<std::string> names = labels_in(frame.at("axis0"));
  std::vector<MatrixSource> blocks;
  std::map<std::string, std::pair<Index, ScalarType>> stored;
  for (int block = 0; const auto values = frame.find(concat("block", block, "_values")); ++block) {
    // Dates are integers that this attribute marks.
    if (!describe(*values).type || values->text_attribute("value_type")) continue;
    const MatrixSource& numbers = blocks.emplace_back(hdf5_matrix(*values, false));
    const std::vector<std::string> items = labels_in(frame.at(concat("block", block, "_items")));
    if (std::ssize(items) != numbers.columns || numbers.rows.rows != blocks[0].rows.rows) {
      throw InputError(values->name(), " does not fit the rest of its frame; save that again");
    }
    for (const std::string& item : items) stored.try_emplace(item, stored.size(), numbers.type);
  }

  std::vector<Index> places;
  std::vector<std::string> left_out;
  ColumnNames header{.are_chosen = !choice.columns.empty()};
  const TableChoice all{.columns = {":"}};
  for (const Index column :
       (header.are_chosen ? choice : all).columns_of(frame.name(), std::ssize(names), names)) {
    const auto found = stored.find(names[column]);
    if (found == stored.end()) {
      if (header.are_chosen) {
        throw InputError(frame.name(), ": the column '", names[column], "' holds no numbers");
      }
      left_out.push_back(concat("the text column '", names[column], "'"));
      continue;
    }
    if (!header.are_chosen && names_identifiers(names[column]) && !is_float(found->second.second)) {
      throw InputError(frame.name(), ": the column '", names[column], "' could be labels or data; ",
                       "name the data with ", choice.field("columns"), ", or make it the index");
    }
    places.push_back(found->second.first);
    header.names.push_back(names[column]);
    header.units.emplace_back();
  }
  if (places.empty()) throw InputError(frame.name(), " has no column of numbers to read");
  MatrixSource matrix = with_columns(side_by_side(blocks), places);
  matrix.name = frame.name();
  if (!are_positions(header.names)) matrix.header = header;
  remark_left_out(frame.policy(), frame.name(), left_out);
  return chosen_part(matrix, {choice.header, {}, choice.rows, choice.field_prefix}, false);
}

}  // namespace gpudist::io
