// Debian's static libraries expect these beside their own code, where only a program has them.
// This gives the module its own copies, as the loader does for a program.

#define _GNU_SOURCE
#include <dlfcn.h>

__attribute__((visibility("hidden"))) void *stdout, *stderr;
__attribute__((visibility("hidden"))) char __libc_single_threaded = 0;  // which is always safe

__attribute__((constructor)) static void copy_streams(void) {
  stdout = *(void**)dlsym(RTLD_DEFAULT, "stdout");
  stderr = *(void**)dlsym(RTLD_DEFAULT, "stderr");
}
