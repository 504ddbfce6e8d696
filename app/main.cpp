#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <new>

#include "gpudist/core/error.hpp"
#include "log.hpp"
#include "subcommands.hpp"

namespace {

/// After `2>&-`, the first file to be opened would get descriptor 2, and the log with it. Each
/// stand-in is opened the wrong way round, so that using it still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Sites set these for programs that have OpenMP threads only. Here they would confine the threads
/// that read and that drive the GPU to one core, and pile the shards on a node onto the same cores.
void ignore_thread_placement(int /*argc*/, char** /*argv*/, char** environment) {
  environ = environment;  // the C library has yet to do this
  for (const char* name :
       {"OMP_PROC_BIND", "OMP_PLACES", "OMP_DYNAMIC", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    unsetenv(name);
  }
}

/// libgomp binds the main thread in a constructor, and only this section runs sooner.
[[gnu::used, gnu::section(".preinit_array")]] const auto kBeforeOpenMp = &ignore_thread_placement;

}  // namespace

int main(int argc, char** argv) {
  using namespace gpudist::app;
  try {
    occupy_closed_streams();
    gpudist::remove_temporary_files_on_signals();
    // CUDA starts 0.07 s sooner with two hardware queues than with its usual eight.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
    // HDF5 1.10 would lock the files that links and virtual datasets lead to, whatever it is told.
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    CommandLine program;
    add_match2nn(program);
    add_featmatch(program);
    add_expdist(program);
    add_pick(program);
    add_register(program);
    add_fuse(program);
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
