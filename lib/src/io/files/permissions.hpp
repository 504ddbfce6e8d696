#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace gpudist::io {

/// Who may use a file.
struct Permissions {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  std::map<std::string, std::string> attributes;  ///< the extended ones, which hold the ACL

  static Permissions of(int fd);

  /// Takes from other users what `source` does not grant them.
  void narrow_to(const Permissions& source);
  /// `name` is for messages.
  void apply(int fd, const std::string& name) const;
};

}  // namespace gpudist::io
