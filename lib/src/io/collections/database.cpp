#include "io/collections/database.hpp"

#include <sqlite3.h>

#include <filesystem>

#include "io/results/guards.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;

std::string file_uri(const fs::path& path) {
  std::string uri = "file:";
  for (const char letter : path.string()) {
    const bool is_reserved = letter == '%' || letter == '?' || letter == '#';
    uri += is_reserved ? concat('%', std::hex, int{letter}) : std::string(1, letter);
  }
  return uri;
}

}  // namespace

// COLMAP's databases keep a write-ahead log, FILE-wal with its index FILE-shm, and even a
// read-only connection would create both. So the way to open it depends on which are there:
//   neither  the file holds everything, and is read as immutable
//   both     a writer is running or has crashed, and this is an ordinary reader of a snapshot
//   the log  a copy; the index is built in memory, which takes an exclusive mode without locks
Database::Database(const InputFile& file) : name_(file.name) {
  std::error_code error;
  if (!fs::is_regular_file(name_, error)) {
    throw InputError(name_, " is an SQLite database, which cannot be read from a pipe; name the ",
                     "file itself");
  }
  const std::string path = fs::canonical(name_).string();
  constexpr Index kReadVersionByte = 19;
  const bool has_log = fs::exists(path + "-wal");
  const bool is_whole = !has_log && file.bytes(kReadVersionByte, 1) == "\2";
  const bool lacks_index = has_log && !fs::exists(path + "-shm");
  open(file_uri(path) + (is_whole ? "?immutable=1" : ""), SQLITE_OPEN_READONLY,
       lacks_index ? "unix-none" : nullptr);
  check(sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
  if (lacks_index) execute("PRAGMA locking_mode = EXCLUSIVE");
  execute("BEGIN");
}

Database::Database(const std::string& file) : name_(file), is_writable_(true) {
  if (const std::optional<InputFile> old = open_stored(file);
      !old || old->description != kSqliteDescription) {
    throw InputError("cannot add matches to ", file, ": it is ",
                     old ? old->description : "missing or empty",
                     "; name the database that 'colmap feature_extractor' wrote");
  }
  open(file_uri(fs::canonical(file)), SQLITE_OPEN_READWRITE);
  // With a rollback journal, a reader that came later could otherwise keep the commit from ending.
  execute("BEGIN EXCLUSIVE");
  if (sqlite3_db_readonly(connection_.get(), "main") == 1) check(SQLITE_READONLY);
}

void Database::open(const std::string& path, int flags, const char* file_system) {
  constexpr int kPatienceMilliseconds = 5000;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &opened, flags | SQLITE_OPEN_URI, file_system);
  connection_.reset(opened, sqlite3_close_v2);
  check(status);
  sqlite3_busy_timeout(opened, kPatienceMilliseconds);
}

bool Database::has_column(const char* table, const char* column) const {
  return Statement(*this, concat("SELECT 1 FROM pragma_table_info('", table, "') WHERE name = '",
                                 column, "'"))
      .next_row();
}

void Database::read_data(const char* table, Index row_id, Index offset, Index bytes,
                         void* out) const {
  sqlite3_blob* opened = nullptr;
  check(sqlite3_blob_open(connection_.get(), "main", table, "data", row_id, 0, &opened));
  const std::unique_ptr<sqlite3_blob, decltype(&sqlite3_blob_close)> blob(opened,
                                                                          &sqlite3_blob_close);
  check(sqlite3_blob_read(opened, out, static_cast<int>(bytes), static_cast<int>(offset)));
}

void Database::execute(const char* command) const {
  check(sqlite3_exec(connection_.get(), command, nullptr, nullptr, nullptr));
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  const bool is_latest = sqlite3_errcode(connection_.get()) == status;
  const std::string problem =
      concat(is_writable_ ? "cannot write " : "cannot read ", name_, ": ",
             is_latest ? sqlite3_errmsg(connection_.get()) : sqlite3_errstr(status));
  if (status == SQLITE_BUSY)
    throw SystemError(problem, "; wait until the program that uses it has finished");
  if (status == SQLITE_IOERR || status == SQLITE_NOMEM || status == SQLITE_FULL ||
      (is_writable_ && (status == SQLITE_READONLY || status == SQLITE_CANTOPEN)))
    throw SystemError(problem, is_writable_ ? "; it is unchanged" : "");
  throw InputError(problem, "; open it once in COLMAP, or copy or write the file again");
}

Database::Statement::Statement(const Database& database, const std::string& query)
    : database_(database) {
  sqlite3_stmt* prepared = nullptr;
  database.check(
      sqlite3_prepare_v2(database.connection_.get(), query.c_str(), -1, &prepared, nullptr));
  statement_.reset(prepared, sqlite3_finalize);
}

bool Database::Statement::next_row() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

Index Database::Statement::number(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string Database::Statement::text(int column) const {
  const unsigned char* letters = sqlite3_column_text(statement_.get(), column);
  return {letters, letters + sqlite3_column_bytes(statement_.get(), column)};
}

void Database::Statement::reset() { sqlite3_reset(statement_.get()); }

void Database::Statement::bind(int place, Index number) {
  database_.check(sqlite3_bind_int64(statement_.get(), place, number));
}

void Database::Statement::bind(int place, std::span<const std::byte> bytes) {
  database_.check(sqlite3_bind_blob64(statement_.get(), place,
                                      bytes.empty() ? nullptr : bytes.data(), bytes.size(),
                                      SQLITE_STATIC));
}

}  // namespace gpudist::io
