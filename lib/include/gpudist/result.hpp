#pragma once

// What jobs give, where it goes, and the tools for stored results.

#include <map>
#include <variant>

#include "gpudist/context.hpp"
#include "gpudist/source.hpp"

namespace gpudist {

/// The next rows of some of a result's datasets, in host memory.
struct Block {
  Index first = 0;  ///< the number of the first one's query, pose or pair, in the whole job
  std::vector<Array> datasets;

  /// One without rows if there is none of that name.
  Array operator[](std::string_view name) const;
};

using Attribute = std::variant<Index, double, std::string>;
using Attributes = std::map<std::string, Attribute>;

/// What an HDF5 result holds. One that went to a file or a sink has no datasets.
struct Result : Block {
  Attributes attributes;           ///< `subcommand`, and the options that decide the result
  std::vector<std::string> names;  ///< of the images or sets, if they have any
  Timings timings;
  std::string summary;  ///< one line
};

/// Where a result goes. With neither `out` nor `sink`, solve() returns it in memory.
struct Output {
  /// A .h5, .csv or .tsv file, FILE.h5:/group, or `-` for CSV on standard output.
  std::optional<std::string> out;
  /// Takes the blocks in order, one at a time. They last until it returns.
  std::function<void(const Block&)> sink;
  bool overwrite = false;              ///< lets `out` replace a file that is no result
  std::optional<Shard> shard;          ///< only this part; in HDF5, one that merge() takes
  std::optional<std::string> timings;  ///< a CSV file that gets a row
  /// For a result in memory. `knn`, `match2nn` and `pairwise` on a GPU then leave their datasets
  /// there where they can, each in the device memory that this gives for its type and shape.
  std::function<void*(const Array& dataset)> place;
  std::vector<std::string> guarded;  ///< files besides the inputs that nothing may replace
};

/// Stores a whole result that is in memory.
void write(const std::string& out, const Result& result, bool overwrite = false);

/// Makes SIGINT, SIGTERM, SIGPIPE and their like remove every TemporaryName before they end the
/// process, and a file-size limit an error instead of a signal. A program calls it once, in main.
void remove_temporary_files_on_signals();

/// The layouts of featmatch's result.
enum class MatchLayout { plain, correspondence, hloc, imc, colmap };
inline constexpr std::array kMatchLayouts{"plain", "correspondence", "hloc", "imc", "colmap"};

/// Joins the parts of one job, in any order, into its whole result.
struct Merge {
  std::vector<Source> parts;
  std::optional<MatchLayout> layout;  ///< for featmatch; the default is the shards'
  bool all = false;                   ///< for match2nn
};

Result solve(Context& context, Merge job, const Output& output = {});

/// Floats agree if |got - expected| <= atol + rtol * |expected|.
struct CompareOptions {
  double rtol = 0;
  double atol = 0;
  bool ignore_extra = false;  ///< the second result may hold more datasets or columns
};

struct Comparison {
  std::string item;                      ///< "dataset", "column" or "line"
  Index expected_items = 0;              ///< how many of those the first result holds
  std::vector<std::string> differences;  ///< a line each; none if the results agree
};

/// Compares two HDF5 results, their timings aside, or two text results.
Comparison compare(const Source& expected, const Source& got, const CompareOptions& options = {});

struct FileInfo {
  std::vector<std::string> lines;  ///< what it is, and the arrays in it
  /// Each job that can read it, and the fields to set for that.
  std::vector<std::pair<std::string, std::string>> readers;
};

FileInfo info(const Source& source);

}  // namespace gpudist
