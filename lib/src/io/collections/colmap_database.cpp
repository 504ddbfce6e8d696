#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <string>

#include "io/collections/collection.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

std::string file_uri(const fs::path& path) {
  std::string uri = "file:";
  for (const char letter : path.string()) {
    const bool is_reserved = letter == '%' || letter == '?' || letter == '#';
    uri += is_reserved ? concat('%', std::hex, int{letter}) : std::string(1, letter);
  }
  return uri;
}

/// An SQLite file, open for reading in a way that creates no file beside it.
///
/// COLMAP's databases keep a write-ahead log, FILE-wal with its index FILE-shm, and even a
/// read-only connection would create both. So the way to open it depends on which are there:
///   neither  the file holds everything, and is read as immutable
///   both     a writer is running or has crashed, and this is an ordinary reader of a snapshot
///   the log  a copy; the index is built in memory, which takes an exclusive mode without locks
class Database {
 public:
  explicit Database(const InputFile& file) : name_(file.name) {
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
    const std::string uri = file_uri(path) + (is_whole ? "?immutable=1" : "");
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                                       lacks_index ? "unix-none" : nullptr);
    connection_.reset(opened);
    check(status);
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
    constexpr int kPatienceMilliseconds = 5000;
    sqlite3_busy_timeout(opened, kPatienceMilliseconds);
    if (lacks_index) execute("PRAGMA locking_mode = EXCLUSIVE");
    execute("BEGIN");
  }

  Statement prepare(const std::string& query) const {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), query.c_str(), -1, &statement, nullptr));
    return {statement, &sqlite3_finalize};
  }

  bool next_row(const Statement& statement) const {
    const int status = sqlite3_step(statement.get());
    if (status != SQLITE_ROW && status != SQLITE_DONE) check(status);
    return status == SQLITE_ROW;
  }

  bool has_column(const char* table, const char* column) const {
    return next_row(prepare(
        concat("SELECT 1 FROM pragma_table_info('", table, "') WHERE name = '", column, "'")));
  }

  /// A blob has less than 2^31 bytes.
  void read_descriptors(Index row_id, Index offset, Index bytes, std::uint8_t* out) const {
    sqlite3_blob* opened = nullptr;
    check(sqlite3_blob_open(connection_.get(), "main", "descriptors", "data", row_id, 0, &opened));
    const std::unique_ptr<sqlite3_blob, decltype(&sqlite3_blob_close)> blob(opened,
                                                                            &sqlite3_blob_close);
    check(sqlite3_blob_read(opened, out, static_cast<int>(bytes), static_cast<int>(offset)));
  }

 private:
  void execute(const char* command) const {
    check(sqlite3_exec(connection_.get(), command, nullptr, nullptr, nullptr));
  }

  void check(int status) const {
    if (status == SQLITE_OK) return;
    const std::string problem =
        concat("cannot read ", name_, ": ", sqlite3_errmsg(connection_.get()));
    if (status == SQLITE_BUSY) throw SystemError(problem, "; wait until its writer has finished");
    if (status == SQLITE_IOERR || status == SQLITE_NOMEM) throw SystemError(problem);
    throw InputError(problem, "; open it once in COLMAP, or copy or write the file again");
  }

  std::string name_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, &sqlite3_close};
};

/// One image's entry in the table `descriptors`; all zero if it has none.
struct Entry {
  Index row_id, rows, row_bytes, bytes, type;
};

MatrixSource image_of(const std::shared_ptr<const Database>& database, const Entry& entry,
                      const std::string& where) {
  if (entry.rows == 0) return {};
  // COLMAP's FeatureExtractorType. The undefined one is what pycolmap gives to plain bytes.
  enum : Index { kUndefined = -1, kSift, kAlikedN16Rot, kAlikedN32, kLomaB, kLomaB128 };
  if (entry.type < kUndefined || entry.type > kLomaB128) {
    throw InputError(where, " has descriptors of the unknown type ", entry.type,
                     "; -1 and 0 (SIFT) are read as uint8, and 1 to 4 (ALIKED, LoMa) as float32");
  }
  const ScalarType type = entry.type <= kSift ? ScalarType::uint8 : ScalarType::float32;
  if (entry.row_bytes < 1 || entry.row_bytes % bytes_of(type) != 0 ||
      entry.bytes % entry.row_bytes != 0 || entry.bytes / entry.row_bytes != entry.rows) {
    throw InputError(where, " has ", counted(entry.bytes, "byte"), " of ", name(type), " for ",
                     counted(entry.rows, "row"), " of ", counted(entry.row_bytes, "byte"),
                     "; extract its features again");
  }
  const auto read = [database, entry](Index first, Index count, std::uint8_t* out) {
    database->read_descriptors(entry.row_id, first * entry.row_bytes, count * entry.row_bytes, out);
  };
  return {.type = type,
          .columns = entry.row_bytes / bytes_of(type),
          .rows = {entry.rows, entry.row_bytes, read}};
}

}  // namespace

Collection colmap_collection(const InputFile& file) {
  const auto database = std::make_shared<const Database>(file);
  if (!database->has_column("images", "name") || !database->has_column("descriptors", "data")) {
    throw InputError(file.name, " is an SQLite database without the tables 'images' and ",
                     "'descriptors'; name the one that 'colmap feature_extractor' wrote");
  }
  const Statement rows = database->prepare(
      concat("SELECT i.name, d.rowid, d.rows, d.cols, length(d.data), ",
             database->has_column("descriptors", "type") ? "d.type" : "0",
             " FROM images i LEFT JOIN descriptors d USING (image_id) ORDER BY i.image_id"));
  const auto number = [&](int column) -> Index { return sqlite3_column_int64(rows.get(), column); };
  Collection collection{file.name, "COLMAP's database"};
  bool has_descriptors = false;
  while (database->next_row(rows)) {
    const unsigned char* letters = sqlite3_column_text(rows.get(), 0);
    const std::string image(letters, letters + sqlite3_column_bytes(rows.get(), 0));
    const Entry entry{number(1), number(2), number(3), number(4), number(5)};
    collection.add(image, image_of(database, entry, collection.describe(image)));
    has_descriptors = has_descriptors || sqlite3_column_type(rows.get(), 1) != SQLITE_NULL;
  }
  if (!has_descriptors) {
    throw InputError(file.name, " has no descriptors; run 'colmap feature_extractor' first or, if ",
                     "hloc wrote it, name hloc's feature file");
  }
  return collection;
}

}  // namespace gpudist::io
