#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  gpudist::fuzz::accepting_refusal([&] { gpudist::fuzz::parse({data, size}); });
  return 0;
}
