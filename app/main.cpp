#include <cstdlib>
#include <exception>
#include <new>

#include "gpudist/core/error.hpp"
#include "gpudist/io/files/temporary_name.hpp"
#include "log.hpp"
#include "subcommands.hpp"

int main(int argc, char** argv) {
  using namespace gpudist::app;
  try {
    gpudist::io::remove_temporary_files_on_signals();
    // CUDA starts 0.07 s sooner with two hardware queues than with its usual eight.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
    CommandLine program;
    add_match2nn(program);
    add_featmatch(program);
    add_expdist(program);
    add_lasso(program);
    add_pairwise(program);
    add_knn(program);
    add_compare(program);
    add_merge(program);
    add_info(program);
    return program.run(argc, argv);
  } catch (const gpudist::InputError& error) {
    log::error(error.what());
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    log::error("out of memory; try a lower --memory-limit");
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  return kExitFailure;
}
