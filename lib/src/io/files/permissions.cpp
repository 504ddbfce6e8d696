#include "io/files/permissions.hpp"

#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "gpudist/core/text.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";

std::string acl_of(const Permissions& file) {
  return file.attributes.contains(kAcl) ? file.attributes.at(kAcl) : "";
}

/// What `file` grants to everybody, as the mode of a file whose group and ACL may be any.
mode_t public_mode(const Permissions& file) {
  const mode_t all = acl_of(file).empty() ? file.mode & (file.mode >> 3) & S_IRWXO : 0;
  return S_IRWXU | all << 3 | all;
}

/// For a file that passes to another group: that group gets only what everybody had.
Permissions without_group(Permissions file) {
  if (!file.attributes.contains(kAcl)) {
    file.mode &= public_mode(file);
    return file;
  }
  std::string& acl = file.attributes[kAcl];
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at < acl.size(); at += sizeof entry) {
    std::memcpy(&entry, &acl[at], sizeof entry);
    if (entry.e_tag == ACL_GROUP_OBJ) entry.e_perm &= file.mode & S_IRWXO;
    std::memcpy(&acl[at], &entry, sizeof entry);
  }
  return file;
}

}  // namespace

Permissions Permissions::of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  Permissions file{status.st_uid, status.st_gid, status.st_mode & ACCESSPERMS};
  std::string buffer(XATTR_SIZE_MAX, '\0');
  const ssize_t listed = std::max<ssize_t>(flistxattr(fd, buffer.data(), buffer.size()), 0);
  for (const std::string& key : split(buffer.substr(0, listed), '\0')) {
    const ssize_t length = fgetxattr(fd, key.c_str(), buffer.data(), buffer.size());
    if (length >= 0) file.attributes[key] = buffer.substr(0, length);
  }
  return file;
}

void Permissions::narrow_to(const Permissions& source) {
  const bool has_same_users = group == source.group && acl_of(*this) == acl_of(source);
  mode &= has_same_users ? source.mode | S_IRWXU : public_mode(source);
}

void Permissions::apply(int fd, const std::string& name) const {
  // Only root may give a file away, and some file systems have neither owners nor modes.
  const bool has_group = fchown(fd, owner, group) == 0 || fchown(fd, -1, group) == 0;
  const Permissions kept = has_group ? *this : without_group(*this);
  fremovexattr(fd, kAcl);  // the folder's default
  for (const auto& [key, value] : kept.attributes) {
    // Some attributes are only for root to set. Without its ACL, a mode would grant more.
    if (fsetxattr(fd, key.c_str(), value.data(), value.size(), 0) != 0 && key == kAcl) {
      throw_write_error(name, errno);
    }
  }
  fchmod(fd, kept.mode);
}

}  // namespace gpudist::io
