// Reads descriptors and keypoints from COLMAP's database.

#include "io/collections/collection.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {
namespace {

using Shared = std::shared_ptr<const Database>;

/// One image's entry in a table of matrices; all zero if it has none.
struct Entry {
  Index row_id, rows, row_bytes, bytes;
};

MatrixSource matrix_of(const Shared& database, const char* table, const Entry& entry,
                       ScalarType type, const std::string& where) {
  if (entry.rows == 0) return {where};
  if (entry.row_bytes < 1 || entry.row_bytes % bytes_of(type) != 0 ||
      entry.bytes % entry.row_bytes != 0 || entry.bytes / entry.row_bytes != entry.rows) {
    throw InputError(where, " has ", counted(entry.bytes, "byte"), " of ", name(type), " for ",
                     counted(entry.rows, "row"), " of ", counted(entry.row_bytes, "byte"),
                     "; extract its features again");
  }
  const auto read = [database, table, entry](Index first, Index count, std::uint8_t* out) {
    database->read_data(table, entry.row_id, first * entry.row_bytes, count * entry.row_bytes, out);
  };
  return {where, type, entry.row_bytes / bytes_of(type), {entry.rows, entry.row_bytes, read}};
}

ScalarType descriptor_type(Index extractor, const std::string& where) {
  // COLMAP's FeatureExtractorType. The undefined one is what pycolmap gives to plain bytes.
  enum : Index { kUndefined = -1, kSift, kAlikedN16Rot, kAlikedN32, kLomaB, kLomaB128 };
  if (extractor < kUndefined || extractor > kLomaB128) {
    throw InputError(where, " has descriptors of the unknown type ", extractor,
                     "; -1 and 0 (SIFT) are read as uint8, and 1 to 4 (ALIKED, LoMa) as float32");
  }
  return extractor <= kSift ? ScalarType::uint8 : ScalarType::float32;
}

void require_table(const Database& database, const char* table) {
  if (database.has_column("images", "name") && database.has_column(table, "data")) return;
  throw InputError(database.name(), " is an SQLite database without the tables 'images' and '",
                   table, "'; name the one that 'colmap feature_extractor' wrote");
}

}  // namespace

FeatureFile open_features(const Source& source, const TargetDatabase& target) {
  if (target && source.arrays.empty() && is_same_file(source.file, target->name()))
    return {{}, target};
  FeatureFile opened{open_input(source)};
  if (opened.file.description == kSqliteDescription)
    opened.database = std::make_shared<Database>(opened.file);
  return opened;
}

Collection colmap_collection(const Shared& database) {
  require_table(*database, "descriptors");
  Database::Statement rows(*database,
                           concat("SELECT i.name, d.rowid, d.rows, d.cols, length(d.data), ",
                                  database->has_column("descriptors", "type") ? "d.type" : "0",
                                  ", d.rowid NOTNULL FROM images i LEFT JOIN descriptors d USING "
                                  "(image_id) ORDER BY i.image_id"));
  Collection collection{database->name(), "COLMAP's database"};
  bool has_descriptors = false;
  while (rows.next_row()) {
    const std::string where = collection.describe(rows.text(0));
    const Entry entry{rows.number(1), rows.number(2), rows.number(3), rows.number(4)};
    const ScalarType type = descriptor_type(entry.rows > 0 ? rows.number(5) : 0, where);
    collection.add(rows.text(0), matrix_of(database, "descriptors", entry, type, where));
    has_descriptors = has_descriptors || rows.number(6) != 0;
  }
  if (!has_descriptors) {
    throw InputError(collection.name,
                     " has no descriptors; run 'colmap feature_extractor' first or, if ",
                     "hloc wrote it, name hloc's feature file");
  }
  return collection;
}

std::map<std::string, MatrixSource> colmap_keypoints(const Shared& database) {
  require_table(*database, "keypoints");
  Database::Statement rows(*database,
                           "SELECT i.name, k.rowid, k.rows, 4 * k.cols, length(k.data) "
                           "FROM images i LEFT JOIN keypoints k USING (image_id)");
  std::map<std::string, MatrixSource> keypoints;
  while (rows.next_row()) {
    keypoints[rows.text(0)] = matrix_of(
        database, "keypoints", {rows.number(1), rows.number(2), rows.number(3), rows.number(4)},
        ScalarType::float32, concat("image '", rows.text(0), "' of ", database->name()));
  }
  return keypoints;
}

}  // namespace gpudist::io
