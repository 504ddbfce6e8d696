#include <algorithm>
#include <array>
#include <iomanip>
#include <optional>
#include <string_view>

#include "gpudist/result.hpp"
#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_scope.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "tools/file_summary.hpp"

namespace gpudist {
namespace {

using Arguments = std::optional<std::string>;

std::string shell_word(const Source& source) { return io::shell_word(source.text()); }

bool holds_both_sets(const io::FileSummary& summary) {
  if (summary.arrays.size() < 2) return false;
  try {
    io::open_descriptors({.in = summary.source});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Whether the file's arrays can be named as FILE:/path.
bool has_paths(const io::FileSummary& summary) {
  return summary.file.kind == io::FileKind::hdf5 || io::has_variables(summary.file);
}

bool is_safetensors(const io::FileSummary& summary) {
  return summary.file.kind == io::FileKind::safetensors || summary.is_index;
}

Arguments match2nn_arguments(const io::FileSummary& summary) {
  if (is_safetensors(summary)) return std::nullopt;
  if (holds_both_sets(summary)) return "`in` " + shell_word(summary.source);
  if (summary.is_result || summary.arrays.empty()) return std::nullopt;
  // A bare array of two or three columns may be either.
  if (summary.holds_points && !summary.needs_sigma) return std::nullopt;
  const auto cells = [](const io::ArraySummary& array) {
    const io::DatasetInfo& info = array.info;
    return info.shape.size() == 2 && info.type ? info.shape[0] * info.shape[1] : 0;
  };
  const auto largest = std::ranges::max_element(summary.arrays, {}, cells);
  if (cells(*largest) == 0) return std::nullopt;
  return "`query` " + shell_word(largest->source) + " `train` OTHER";
}

Arguments featmatch_arguments(const io::FileSummary& summary) {
  return summary.holds_images ? Arguments("`in` " + shell_word(summary.source)) : std::nullopt;
}

Arguments expdist_arguments(const io::FileSummary& summary) {
  if (!summary.holds_points) return std::nullopt;
  return "`in` " + shell_word(summary.source) + (summary.needs_sigma ? " `sigma` S" : "");
}

Arguments register_arguments(const io::FileSummary& summary) {
  const bool has_pairs = summary.holds_two_sides || summary.holds_particles;
  return has_pairs ? expdist_arguments(summary) : std::nullopt;
}

Arguments pick_arguments(const io::FileSummary& summary) {
  const bool is_one_set = !summary.holds_two_sides && !summary.holds_particles;
  return is_one_set && !summary.needs_sigma ? expdist_arguments(summary) : std::nullopt;
}

Arguments fuse_arguments(const io::FileSummary& summary) {
  return summary.holds_particles ? expdist_arguments(summary) : std::nullopt;
}

Arguments lasso_arguments(const io::FileSummary& summary) {
  const std::string report = " `groups` rows `report`";
  if (summary.is_model || is_safetensors(summary)) {
    return summary.has_readable_weights ? Arguments("`in` " + shell_word(summary.source) + report)
                                        : std::nullopt;
  }
  const auto is_weights = [](const io::ArraySummary& array) {
    return array.info.type && is_float(*array.info.type) && array.info.shape.size() >= 2;
  };
  const auto weights = std::ranges::find_if(summary.arrays, is_weights);
  if (summary.is_result || weights == summary.arrays.end()) return std::nullopt;
  return "`in` " + shell_word(summary.has_readable_weights ? summary.source : weights->source) +
         report;
}

Arguments distance_arguments(const io::FileSummary& summary) {
  if (summary.is_result || summary.holds_images || is_safetensors(summary)) return std::nullopt;
  if (summary.holds_points && !summary.needs_sigma) return std::nullopt;
  const auto is_matrix = [](const io::ArraySummary& array) {
    return array.info.shape.size() == 2 && array.info.type;
  };
  const auto matrix = std::ranges::find_if(summary.arrays, is_matrix);
  if (matrix == summary.arrays.end()) return std::nullopt;
  if (!has_paths(summary)) return "`in` " + shell_word(summary.source);
  try {
    io::open_distance_sets({.in = summary.source});
    return "`in` " + shell_word(summary.source);
  } catch (const InputError&) {
    return "`in` " + shell_word(matrix->source);
  }
}

Arguments compare_arguments(const io::FileSummary& summary) {
  const auto is_comparable = [](const io::ArraySummary& array) {
    return array.info.type || array.info.is_text;
  };
  const bool can_read = (summary.file.kind == io::FileKind::text && !summary.is_index) ||
                        (summary.file.kind == io::FileKind::hdf5 && !summary.has_unreadable &&
                         std::ranges::all_of(summary.arrays, is_comparable));
  return can_read ? Arguments(shell_word(summary.source) + " OTHER") : std::nullopt;
}

Arguments merge_arguments(const io::FileSummary& summary) {
  if (!summary.part) return std::nullopt;
  return shell_word(*summary.part) + " OTHER_PARTS... `out` FILE";
}

struct Reader {
  std::string_view subcommand;
  Arguments (*arguments)(const io::FileSummary&);  ///< empty if it cannot read the file
};

constexpr std::array kReaders{
    Reader{"match2nn", match2nn_arguments}, Reader{"featmatch", featmatch_arguments},
    Reader{"expdist", expdist_arguments},   Reader{"pick", pick_arguments},
    Reader{"register", register_arguments}, Reader{"fuse", fuse_arguments},
    Reader{"lasso", lasso_arguments},       Reader{"pairwise", distance_arguments},
    Reader{"knn", distance_arguments},      Reader{"compare", compare_arguments},
    Reader{"merge", merge_arguments}};

void list_arrays(const io::FileSummary& summary, std::vector<std::string>& lines) {
  constexpr std::size_t kWidestColumn = 50;
  std::size_t width = 0;
  for (const io::ArraySummary& array : summary.arrays) {
    width = std::max(width, std::min(array.source.path.size(), kWidestColumn));
  }
  for (const auto& [source, info, is_stored, verdict] : summary.arrays) {
    lines.push_back(concat(
        "  ", std::left, std::setw(static_cast<int>(width)), source.path, width > 0 ? "  " : "",
        shape_and_type(info), info.filters.empty() ? "" : ", ", join(info.filters, " + "),
        is_stored ? "" : ", not stored (see `trust_sizes`)", verdict.empty() ? "" : ": ", verdict));
  }
}

}  // namespace

FileInfo info(const Source& source) {
  const io::hdf5::Quiet quiet;
  io::FileSummary summary = io::summarise(source);
  if (summary.advice) return {{*summary.advice}};
  const io::InputFile& file = summary.file;
  FileInfo found{{concat(file.name, " is ", file.description, " of ", size_text(file.size), ".")}};
  found.lines.insert(found.lines.end(), summary.notes.begin(), summary.notes.end());
  list_arrays(summary, found.lines);
  std::erase_if(summary.arrays, [](const io::ArraySummary& array) { return !array.is_stored; });
  for (const Reader& reader : kReaders) {
    if (const Arguments arguments = reader.arguments(summary))
      found.readers.emplace_back(reader.subcommand, *arguments);
  }
  if (found.readers.empty()) {
    found.lines.push_back(
        concat("No subcommand can read it", file.remedy.empty() ? "" : "; ", file.remedy, "."));
  }
  return found;
}

}  // namespace gpudist
