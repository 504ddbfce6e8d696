#include "io/files/input_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "core/scratch_file.hpp"
#include "gpudist/core/error.hpp"
#include "io/matrices/vector_file.hpp"
#include "io/records/mat4_header.hpp"
#include "io/shape.hpp"

namespace gpudist::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  FileKind kind;
  std::string_view description;
  std::string_view remedy;
};

constexpr std::string_view kConvert = "save the data as HDF5, .npy or CSV";
constexpr std::string_view kUnpack = "decompress it first";
constexpr Signature kHdf5{"\x89HDF\r\n\x1a\n", FileKind::hdf5, "an HDF5 file"};
constexpr Signature kText{"", FileKind::text, "a text file"};
constexpr Signature kSafetensors{"", FileKind::safetensors, "a safetensors file"};
constexpr Signature kNpz{"", FileKind::npz, "a NumPy .npz archive"};
constexpr Signature kVectors{"", FileKind::vectors, "a vector file"};
constexpr Signature kUnknown{"", FileKind::other, "a binary file of unknown kind", kConvert};
constexpr Signature kMatlab{"MATLAB 5", FileKind::other, "a MATLAB v4 to v7 file",
                            "save it again with -v7.3"};
constexpr std::array kSignatures{
    Signature{"\x93NUMPY", FileKind::npy, "a NumPy .npy file"},
    Signature{"\xff\xfe", FileKind::text, "a UTF-16 text file"},
    Signature{"\xfe\xff", FileKind::text, "a UTF-16 text file"},
    kMatlab,
    Signature{"PK\3\4", FileKind::other, "a zip archive (.xlsx, .pt)",
              "save the data as HDF5, .npy, CSV or safetensors"},
    Signature{"SQLite format 3\0"sv, FileKind::other, kSqliteDescription, kConvert},
    Signature{"\x1f\x8b", FileKind::other, "a gzip-compressed file", kUnpack},
    Signature{"BZh9", FileKind::other, "a bzip2-compressed file", kUnpack},
    Signature{"\3757zXZ", FileKind::other, "an xz-compressed file", kUnpack},
    Signature{"\x28\xb5\x2f\xfd", FileKind::other, "a zstd-compressed file", kUnpack},
    Signature{"\x89PNG", FileKind::other, "a PNG picture", "compute its descriptors first"},
    Signature{"\xff\xd8\xff", FileKind::other, "a JPEG picture", "compute its descriptors first"},
    Signature{"version https://git-lfs", FileKind::other, "a Git LFS pointer",
              "fetch the data with 'git lfs pull'"}};

/// The format has no signature: it starts with a length of 8 bytes, which is no text, and JSON.
bool looks_like_safetensors(std::string_view head) {
  return head.size() > 9 && head[8] == '{' &&
         "\"} \r\n\t"sv.find(head[9]) != std::string_view::npos &&
         head.substr(4, 4).find_first_of("\0\xff"sv) != std::string_view::npos;
}

Signature recognise(const InputFile& file) {
  const std::string head = file.bytes(0, 4 * kKiB);
  // A vector file starts with a count, which may look like any short signature.
  const bool is_vectors = vector_layout(file.name).has_value();
  if (!is_vectors && looks_like_safetensors(head)) return kSafetensors;
  if (first_zip_member(head).ends_with(".npy")) return kNpz;
  // HDF5 starts at 0 or behind a user block of 512, 1024, 2048, ... bytes.
  for (Index offset = 0; offset < file.size; offset = std::max<Index>(512, 2 * offset)) {
    if (file.bytes(offset, std::ssize(kHdf5.start)) == kHdf5.start) return kHdf5;
  }
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start) && (!is_vectors || signature.start.size() > 4))
      return signature;
  }
  if (is_vectors) return kVectors;
  if (read_mat4_header(file, 0)) return kMatlab;
  const auto is_control = [](unsigned char byte) { return byte < '\t'; };
  return std::ranges::any_of(head, is_control) ? kUnknown : kText;
}

std::shared_ptr<std::FILE> owned(std::FILE* stream) {
  return stream == nullptr ? nullptr : std::shared_ptr<std::FILE>(stream, &std::fclose);
}

std::shared_ptr<std::FILE> spool(std::FILE* pipe, const std::string& name) {
  ScratchFile copy(name);
  std::vector<char> block(64 * kKiB);
  while (const std::size_t length = std::fread(block.data(), 1, block.size(), pipe)) {
    copy.append(std::as_bytes(std::span(block.data(), length)));
  }
  if (std::ferror(pipe) != 0) throw InputError("cannot read ", name, ": ", errno_text(errno));
  return copy.stream();
}

struct stat status_of(const InputFile& file) {
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) {
    throw SystemError("cannot read ", file.name, ": ", errno_text(errno));
  }
  return status;
}

}  // namespace

std::string InputFile::bytes(Index offset, Index count) const {
  std::string text(std::clamp<Index>(size - offset, 0, count), '\0');
  read_exactly(descriptor(), offset, std::ssize(text), text.data(), name);
  return text;
}

InputFile open_input(const Source& source) {
  InputFile file{.name = source.is_standard_stream() ? "standard input" : source.file,
                 .table = source.table,
                 .policy = source.policy,
                 .arrays = source.arrays,
                 .unit = source.unit};
  if (!source.arrays.empty()) {
    file.name = source.text();
    file.kind = FileKind::memory;
    file.description = "memory";
    for (const Array& array : source.arrays) {
      if (element_count(array.shape, file.name) > 0 && array.data == nullptr) {
        throw InputError(file.name, " has a shape but no data");
      }
    }
    return file;
  }
  bool is_pipe = source.is_standard_stream();
  if (is_pipe && std::feof(stdin) != 0) refuse_shared_pipe(source, source);
  if (!is_pipe) {
    file.stream = owned(std::fopen(source.file.c_str(), "rbe"));
    if (!file.stream) {
      const std::string cause = errno_text(errno);
      const bool lacks_slash = source.path.empty() && file.name.find(':') != std::string::npos;
      throw InputError("cannot open ", file.name, ": ", cause,
                       lacks_slash ? "; a dataset is named as FILE:/path" : "");
    }
    const mode_t mode = status_of(file).st_mode;
    if (S_ISDIR(mode)) throw InputError(file.name, " is a directory; name a file in it");
    is_pipe = !S_ISREG(mode);
  }
  if (is_pipe) file.stream = spool(file.stream ? file.stream.get() : stdin, file.name);
  file.size = status_of(file).st_size;
  if (file.size == 0) throw InputError(file.name, " is empty; check the step that wrote it");

  const Signature signature = recognise(file);
  file.kind = signature.kind;
  file.description = signature.description;
  file.remedy = signature.remedy;
  if (file.kind == FileKind::hdf5 && is_pipe) {
    throw InputError(file.name, " is HDF5, which cannot be read from a pipe; name the file itself");
  }
  if (file.kind != FileKind::hdf5 && !has_variables(file) && !source.path.empty()) {
    if (file.kind == FileKind::other) refuse_kind(file);
    throw InputError(file.name, " is ", file.description,
                     " and has no datasets; leave out ':", source.path, "'");
  }
  return file;
}

void refuse_kind(const InputFile& file) {
  throw InputError(file.name, " is ", file.description, ", which this subcommand cannot read",
                   file.remedy.empty() ? "" : "; ", file.remedy);
}

void refuse_shared_pipe(const Source& first, const Source& second) {
  std::error_code ignored;
  if (first.file != second.file) return;
  if (first.is_standard_stream() || std::filesystem::is_fifo(first.file, ignored)) {
    throw InputError(first.is_standard_stream() ? "standard input (-)" : first.file,
                     " is named twice but can be read only once; put one input in a file");
  }
}

void read_exactly(int descriptor, Index offset, Index count, void* out, const std::string& name) {
  for (Index done = 0; done < count;) {
    const Index length =
        pread(descriptor, static_cast<char*>(out) + done, count - done, offset + done);
    if (length == 0) throw InputError(name, " is cut short; copy or write the file again");
    if (length < 0 && errno != EINTR) {
      throw SystemError("cannot read ", name, ": ", errno_text(errno));
    }
    done += std::max<Index>(length, 0);
  }
}

bool is_mat5(const InputFile& file) { return file.description == kMatlab.description; }

bool has_variables(const InputFile& file) {
  return is_mat5(file) || file.kind == FileKind::npz || file.kind == FileKind::safetensors;
}

std::string_view first_zip_member(std::string_view head) {
  constexpr std::size_t kNameLength = 26;
  constexpr std::size_t kName = 30;
  if (!head.starts_with("PK\3\4") || head.size() <= kName) return "";
  return head.substr(kName, static_cast<unsigned char>(head[kNameLength]));
}

}  // namespace gpudist::io
