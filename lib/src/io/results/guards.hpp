#pragma once

// What an output may replace. A refusal is an InputError.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/input_file.hpp"
#include "io/results/destination.hpp"

namespace gpudist::io {

/// Refuses a destination that would replace anything that `subcommand` reads from `inputs`, by
/// whatever name or link it gets there.
void refuse_overwriting(const Destination& destination, const std::vector<Source>& inputs,
                        std::string_view subcommand);

/// Empty unless `file` is a regular file with bytes in it, so that a pipe stays unread.
std::optional<InputFile> open_stored(const std::string& file, const InputPolicy& policy = {});

// These refuse a stored file of another kind.
void require_text(const std::string& file);
void require_picture(const std::string& file);
/// It must have the format of `model` and, as HDF5 can hold anything, the same datasets.
void require_model_like(const Source& model, const std::string& file);

}  // namespace gpudist::io
