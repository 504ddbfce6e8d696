#pragma once

#include "options.hpp"

namespace gpudist::app {

// Each declares its options on a new subcommand of `program`.
void add_match2nn(CommandLine& program);
void add_featmatch(CommandLine& program);
void add_expdist(CommandLine& program);
void add_pick(CommandLine& program);
void add_register(CommandLine& program);
void add_fuse(CommandLine& program);
void add_lasso(CommandLine& program);
void add_pairwise(CommandLine& program);
void add_knn(CommandLine& program);
void add_compare(CommandLine& program);
void add_merge(CommandLine& program);
void add_info(CommandLine& program);

}  // namespace gpudist::app
