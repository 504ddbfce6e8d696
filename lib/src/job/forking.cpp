#include <omp.h>
#include <pthread.h>

#include "gpudist/context.hpp"
#include "io/hdf5/hdf5_scope.hpp"

namespace gpudist {

void allow_forking() {
  // A child has only the forking thread. It would wait for ever for the others in that thread's
  // team, or for a lock that one of them held.
  const auto before = [] {
    omp_pause_resource_all(omp_pause_soft);
    io::hdf5::take_turn().release();
  };
  pthread_atfork(
      before, [] { io::hdf5::turns().unlock(); }, [] { std::construct_at(&io::hdf5::turns()); });
}

}  // namespace gpudist
