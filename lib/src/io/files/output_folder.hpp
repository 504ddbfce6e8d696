#pragma once

#include <filesystem>
#include <string>

#include "io/files/temporary_name.hpp"

namespace gpudist::io {

/// A folder of files that appears whole or not at all: it is filled under a temporary name, and
/// renamed by commit(). It takes the place of nothing but an empty folder.
class OutputFolder {
 public:
  /// Nobody may enter it who may not enter the folder `source`.
  OutputFolder(const std::string& name, const std::filesystem::path& source);

  /// Where to write its file of that name.
  std::string path_for(const std::string& file) const;
  void commit();

 private:
  std::string name_;
  std::filesystem::path target_;
  TemporaryName temporary_;
};

}  // namespace gpudist::io
