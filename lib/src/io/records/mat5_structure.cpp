// A MAT v5 file is a list of elements, each a tag (type, length) and its data. A variable is one
// element, perhaps deflated, that holds others: flags, shape, name, and then values or arrays.
// MathWorks' "MAT-File Format" has the numbers of the types and classes.

#include "io/records/mat5_structure.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "io/input_policy.hpp"
#include "io/records/mat4_header.hpp"

namespace gpudist::io {
namespace {

constexpr Index kHeaderBytes = 128;
constexpr Index kTagBytes = 8;
constexpr Index kMatrixElement = 14;
constexpr Index kDeflatedElement = 15;
constexpr Index kComplexFlag = 0x800;
constexpr Index kLogicalFlag = 0x200;
/// The unset cells of a preallocated array deflate to nearly nothing.
constexpr Index kFreeCells = Index{1} << 20;

enum Class : Index {
  kCell = 1,
  kStruct,
  kObject,
  kChar,
  kSparse,
  kDouble,
  kFunction = 16,
  kOpaque
};

constexpr const char* kSparseText = "a sparse matrix, which full() makes dense";
constexpr const char* kComplexText = "an array of complex numbers";

std::optional<ScalarType> type_of_class(Index kind) {
  using enum ScalarType;
  constexpr std::array kTypes{float64, float32, int8,   uint8, int16,
                              uint16,  int32,   uint32, int64, uint64};
  const bool is_numeric = kind >= kDouble && kind < kDouble + std::ssize(kTypes);
  return is_numeric ? std::optional(kTypes.at(kind - kDouble)) : std::nullopt;
}

std::optional<ScalarType> type_of_element(Index type) {
  using enum ScalarType;
  static const std::map<Index, ScalarType> types{
      {1, int8},   {2, uint8},   {3, int16},   {4, uint16}, {5, int32},
      {6, uint32}, {7, float32}, {9, float64}, {12, int64}, {13, uint64}};
  return types.contains(type) ? std::optional(types.at(type)) : std::nullopt;
}

struct Element {
  Index type = 0;
  Index bytes = 0;
  Index data = 0;  ///< where its data start
  Index end = 0;   ///< after any padding
};

Element element_at(const MatBytes& bytes, Index offset) {
  const Index first = bytes.word_at(offset);
  // Up to four bytes of data may share their tag's space.
  if (first >> 16 != 0) return {first & 0xffff, first >> 16, offset + 4, offset + kTagBytes};
  const Index length = bytes.word_at(offset + 4);
  return {first, length, offset + kTagBytes, offset + kTagBytes + round_up(length, kTagBytes)};
}

/// Reads the elements that one array holds, in turn.
class Heading {
 public:
  /// `name` is that of the array or, for a variable, of its file.
  Heading(std::shared_ptr<const MatBytes> bytes, Index offset, std::string name)
      : array_{.bytes = std::move(bytes)},
        name_(std::move(name)),
        whole_(element_at(*array_.bytes, offset)),
        next_(whole_.data) {}

  MatArray read() {
    if (whole_.type != kMatrixElement) refuse_damaged_mat5(name_);
    if (whole_.bytes == 0) return array_;  // an unset cell or field
    const Index flags = array_.bytes->word_at(next().data);
    const Index kind = flags & 0xff;
    if (kind != kOpaque) read_shape();
    array_.name = next_name();
    if (!array_.name.empty() && whole_.data == kTagBytes) name_ += ":/" + array_.name;
    if (const std::optional<ScalarType> type = type_of_class(kind)) {
      if ((flags & kComplexFlag) != 0) return other(kComplexText);
      array_.type = (flags & kLogicalFlag) != 0 ? ScalarType::boolean : *type;
      return numbers();
    }
    if (kind == kCell || kind == kStruct) return parts(kind == kStruct);
    if (kind == kOpaque) next();  // the name of its type system
    if (kind == kOpaque || kind == kObject) return other("a MATLAB " + next_name() + " object");
    if (kind == kChar) return other("text");
    if (kind == kSparse) return other(kSparseText);
    return other(kind == kFunction ? "a function handle" : "of an unknown class");
  }

 private:
  Element next() {
    const Element element = element_at(*array_.bytes, next_);
    if (element.data + element.bytes > whole_.end) refuse_damaged_mat5(name_);
    next_ = element.end;
    return element;
  }

  std::string next_text() {
    const Element element = next();
    if (element.bytes > kFreeBytes) refuse_damaged_mat5(name_);
    std::string text(element.bytes, '\0');
    array_.bytes->read(element.data, element.bytes, text.data());
    return text;
  }

  static std::string until_zero(const std::string& text) { return text.substr(0, text.find('\0')); }
  std::string next_name() { return until_zero(next_text()); }

  void read_shape() {
    const Element lengths = next();
    if (lengths.bytes > 4 * kMostAxes) refuse_damaged_mat5(name_);
    array_.shape.resize(lengths.bytes / 4);
    for (Index axis = 0; axis < std::ssize(array_.shape); ++axis) {
      array_.shape[axis] = array_.bytes->word_at(lengths.data + 4 * axis);
    }
  }

  MatArray numbers() {
    const Index count = element_count(array_.shape, name_);
    if (count == 0) return array_;
    const Element values = next();
    const std::optional<ScalarType> stored = type_of_element(values.type);
    if (!stored) refuse_damaged_mat5(name_);
    if (values.bytes / bytes_of(*stored) != count) {
      throw InputError(name_, " is damaged: it declares an array of ", shape_text(array_.shape),
                       " but stores ", size_text(values.bytes),
                       " of it; copy or save the file again");
    }
    array_.stored_type = *stored;
    array_.body = values.data;
    return array_;
  }

  MatArray parts(bool are_structs) {
    array_.kind = are_structs ? MatArray::Kind::structs : MatArray::Kind::cells;
    if (are_structs) {
      const Index width = std::max<Index>(1, array_.bytes->word_at(next().data));
      const std::string names = next_text();
      for (Index at = 0; at + width <= std::ssize(names); at += width) {
        array_.fields.push_back(until_zero(names.substr(at, width)));
      }
    }
    const Index each = are_structs ? std::ssize(array_.fields) : 1;
    if (each > 0 && element_count(array_.shape, name_) > (whole_.end - next_) / kTagBytes / each) {
      refuse_damaged_mat5(name_);
    }
    array_.body = next_;
    return array_;
  }

  MatArray other(std::string description) {
    array_.kind = MatArray::Kind::other;
    array_.description = std::move(description);
    return array_;
  }

  MatArray array_;
  std::string name_;
  Element whole_;
  Index next_;
};

std::vector<MatArray> mat4_variables(const InputFile& file) {
  std::vector<MatArray> variables;
  for (Index start = 0; start < file.size;) {
    const std::optional<Mat4Header> header = read_mat4_header(file, start);
    if (!header) refuse_damaged_mat5(file.name);
    MatArray array{.name = header->name,
                   .shape = {header->rows, header->columns},
                   .type = header->stored_type,
                   .stored_type = header->stored_type};
    const Index stored =
        element_count(array.shape, file.name) * bytes_of(array.type) * (header->is_complex ? 2 : 1);
    array.bytes =
        std::make_shared<MatBytes>(file, header->data_offset, stored, header->is_big_endian, false);
    if (header->is_complex) array.description = kComplexText;
    if (header->kind == Mat4Header::Kind::text) array.description = "text";
    if (header->kind == Mat4Header::Kind::sparse) array.description = kSparseText;
    if (!array.description.empty()) array.kind = MatArray::Kind::other;
    variables.push_back(std::move(array));
    start = header->data_offset + stored;
  }
  return variables;
}

}  // namespace

std::vector<MatArray> mat_variables(const InputFile& file) {
  if (read_mat4_header(file, 0)) return mat4_variables(file);
  if (file.size < kHeaderBytes) refuse_damaged_mat5(file.name);
  const bool is_big_endian = file.bytes(kHeaderBytes - 2, 2) == "MI";
  const MatBytes all(file, 0, file.size, is_big_endian, false);
  std::vector<MatArray> variables;
  for (Index start = kHeaderBytes; start < file.size;) {
    const Element element = element_at(all, start);
    const bool is_deflated = element.type == kDeflatedElement;
    const Index first = is_deflated ? element.data : start;
    start = element.data + element.bytes;
    const auto bytes =
        std::make_shared<MatBytes>(file, first, start - first, is_big_endian, is_deflated);
    MatArray variable = Heading(bytes, 0, file.name).read();
    // The contents of objects, such as tables, are in a last variable without a name.
    if (!variable.name.empty()) variables.push_back(std::move(variable));
  }
  return variables;
}

std::vector<Index> part_offsets(const MatArray& array, const std::string& name) {
  const Index each = array.kind == MatArray::Kind::structs ? std::ssize(array.fields) : 1;
  const Index count = element_count(array.shape, name);
  const double declared =
      static_cast<double>(count * std::max<Index>(each, 1) - kFreeCells) * kBytesPerPart;
  if (declared > kFreeBytes && !array.bytes->policy().trust_sizes &&
      !is_backed(declared, array.bytes->stored(), true)) {
    refuse_unbacked(name + ", with its cells and fields,", declared, array.bytes->stored());
  }
  std::vector<Index> offsets;
  for (Index offset = array.body; std::ssize(offsets) < count * each;) {
    offsets.push_back(std::exchange(offset, element_at(*array.bytes, offset).end));
  }
  return offsets;
}

MatArray part_at(const MatArray& array, Index offset, const std::string& name) {
  return Heading(array.bytes, offset, name).read();
}

}  // namespace gpudist::io
