#pragma once

#include <memory>
#include <span>
#include <string>

#include "io/files/input_file.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace gpudist::io {

/// An SQLite file, in one transaction.
class Database {
 public:
  class Statement;

  /// For reading, in a way that creates no file beside it.
  explicit Database(const InputFile& file);
  /// For writing too. No other program can write until it ends, and without commit() nothing
  /// changes. Closing any other descriptor of the file would drop the lock, so whatever else the
  /// process wants from the file must come through this object.
  explicit Database(const std::string& file);

  const std::string& name() const { return name_; }
  bool has_column(const char* table, const char* column) const;
  /// Part of a row's column `data`. A blob has less than 2^31 bytes.
  void read_data(const char* table, Index row_id, Index offset, Index bytes, void* out) const;
  void commit() const { execute("COMMIT"); }

 private:
  void open(const std::string& path, int flags, const char* file_system = nullptr);
  void execute(const char* command) const;
  void check(int status) const;

  std::string name_;
  bool is_writable_ = false;
  std::shared_ptr<sqlite3> connection_;
};

class Database::Statement {
 public:
  Statement(const Database& database, const std::string& query);

  /// Starts anew with these parameters: numbers, or bytes that must last, of which none are NULL.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    int place = 0;
    (bind(++place, values), ...);
    return *this;
  }
  bool next_row();
  Index number(int column) const;
  std::string text(int column) const;

 private:
  void reset();
  void bind(int place, Index number);
  void bind(int place, std::span<const std::byte> bytes);

  const Database& database_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

/// The database that a run writes to, if any.
using TargetDatabase = std::shared_ptr<const Database>;

}  // namespace gpudist::io
