// NumPy's .npz: a zip archive of .npy files.

#include <minizip/unzip.h>
#include <zlib.h>

#include <map>
#include <memory>
#include <mutex>

#include "core/scratch_file.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

constexpr std::string_view kSuffix = ".npy";

class Archive {
 public:
  struct Member {
    unz64_file_pos place{};
    unz_file_info64 info{};
  };

  explicit Archive(const InputFile& file)
      : name_(file.name), zip_(unzOpen64(concat("/dev/fd/", file.descriptor()).c_str()), unzClose) {
    require(zip_ != nullptr);
  }

  std::map<std::string, Member> arrays() {
    std::map<std::string, Member> found;
    std::vector<char> name(64 * kKiB - 1);  // minizip-ng cuts this size to 16 bits
    int status = unzGoToFirstFile(zip_.get());
    for (; status == UNZ_OK; status = unzGoToNextFile(zip_.get())) {
      Member member;
      require(unzGetCurrentFileInfo64(zip_.get(), &member.info, name.data(), name.size(), nullptr,
                                      0, nullptr, 0) == UNZ_OK &&
              unzGetFilePos64(zip_.get(), &member.place) == UNZ_OK);
      const std::string_view text(name.data(), member.info.size_filename);
      if (text.ends_with(kSuffix))
        found[std::string(text.substr(0, text.size() - kSuffix.size()))] = member;
    }
    require(status == UNZ_END_OF_LIST_OF_FILE);
    return found;
  }

  /// Returns where its bytes start in the file.
  Index open(const Member& member) {
    require(unzGoToFilePos64(zip_.get(), &member.place) == UNZ_OK &&
            unzOpenCurrentFile(zip_.get()) == UNZ_OK);
    return static_cast<Index>(unzGetCurrentFileZStreamPos64(zip_.get()));
  }

  /// The next bytes of the open member, which must have so many.
  std::string read(Index count) {
    std::string bytes(count, '\0');
    require(unzReadCurrentFile(zip_.get(), bytes.data(), count) == count);
    return bytes;
  }

  void require(bool holds) const {
    if (!holds) throw InputError(name_, " is damaged or cut short; copy or save the file again");
  }

 private:
  std::string name_;
  std::unique_ptr<void, decltype(&unzClose)> zip_;
};

/// Deflate can only be read in order, so the first reader inflates all into a scratch file.
ByteReader inflated_bytes(const InputFile& file, const Archive::Member& member) {
  struct Copy {
    std::mutex mutex;
    std::optional<ScratchFile> bytes;
  };
  return [file, member, copy = std::make_shared<Copy>()](Index offset, Index count,
                                                         std::uint8_t* out) {
    if (const std::scoped_lock lock(copy->mutex); !copy->bytes) {
      ScratchFile bytes(file.name);
      Archive archive(file);
      archive.open(member);
      uLong checksum = 0;  // minizip-ng does not always compare it
      for (auto left = static_cast<Index>(member.info.uncompressed_size); left > 0; left -= kMiB) {
        const std::string block = archive.read(std::min(left, kMiB));
        checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(block.data()), block.size());
        bytes.append(std::as_bytes(std::span(block)));
      }
      archive.require(checksum == member.info.crc);
      copy->bytes = std::move(bytes);
    }
    copy->bytes->read(offset, std::as_writable_bytes(std::span(out, count)));
  };
}

Record member_record(const InputFile& file, const std::string& name,
                     const Archive::Member& member) {
  Archive archive(file);
  const Index start = archive.open(member);
  const auto size = static_cast<Index>(member.info.uncompressed_size);
  NpyHeader header;
  try {
    header = parse_npy_header(name, size, [&](Index count) {
      archive.open(member);
      return archive.read(std::min(count, size));
    });
  } catch (const InputError& error) {
    // Names or settings that were saved beside the matrices must not stand in their way.
    return {.name = name, .contents = [error] { return error.what(); }};
  }
  const ByteReader read =
      member.info.compression_method == 0 ? bytes_from(file, start) : inflated_bytes(file, member);
  const auto matrix = [=](bool transpose) { return npy_matrix(name, header, read, transpose); };
  return array_record(name, header.shape, matrix, file.policy.threads);
}

}  // namespace

Record npz_record(const InputFile& file) {
  const std::map<std::string, Archive::Member> members = Archive(file).arrays();
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const auto& [name, member] : members) names.push_back(name);
  return variables_record(file.name, names, [file, members](const std::string& name) {
    return member_record(file, concat(file.name, ":/", name), members.at(name));
  });
}

}  // namespace gpudist::io
