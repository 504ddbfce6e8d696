#include "kernels/runtime/compiler.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <vector>

#include "io/files/output_file.hpp"

namespace gpudist::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kCudaMajor = CUDART_VERSION / 1000;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Where pip puts NVRTC for PyTorch and CuPy, if it has installed this code too: the module lies in
/// site-packages/gpudist, and the program in bin.
std::vector<std::string> pip_places(const std::string& file) {
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&environment), &self);
  std::error_code ignored;
  std::vector sites{
      fs::path(self.dli_fname != nullptr ? self.dli_fname : "").parent_path().parent_path()};
  const fs::path prefix = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  for (const auto& folder : fs::directory_iterator(prefix / "lib", ignored)) {
    if (folder.path().filename().string().starts_with("python3"))
      sites.push_back(folder.path() / "site-packages");
  }
  std::vector<std::string> places;
  for (const fs::path& site : sites) {
    for (const std::string& package : {concat("cu", kCudaMajor), std::string("cuda_nvrtc")}) {
      if (site.is_absolute()) places.push_back(site / "nvidia" / package / "lib" / file);
    }
  }
  return places;
}

/// The library stays loaded for the life of the process.
void* open_nvrtc() {
  const std::string file = concat("libnvrtc.so.", kCudaMajor);
  std::vector<std::string> places{environment("GPUDIST_NVRTC")};
  if (places.front().empty()) {
    places = {file};
    for (const std::string& toolkit : {environment("CUDA_HOME"), std::string("/usr/local/cuda")}) {
      if (!toolkit.empty()) places.push_back(concat(toolkit, "/lib64/", file));
    }
    std::ranges::copy(pip_places(file), std::back_inserter(places));
  }
  for (const std::string& place : places) {
    if (void* library = dlopen(place.c_str(), RTLD_NOW)) return library;
  }
  throw CompileError("this metric is compiled for the GPU by NVRTC, and ", places.front(),
                     " could not be loaded; install the NVRTC of CUDA ", kCudaMajor,
                     " or set GPUDIST_NVRTC to its path");
}

template <class Function>
Function* find_function(void* library, const char* name) {
  void* function = dlsym(library, name);
  if (function == nullptr) throw CompileError("the library loaded as NVRTC has no ", name);
  return reinterpret_cast<Function*>(function);
}

#define GPUDIST_NVRTC(function) find_function<decltype(function)>(nvrtc, #function)

void require(void* nvrtc, nvrtcResult status) {
  if (status == NVRTC_SUCCESS) return;
  throw CompileError("NVRTC failed: ", GPUDIST_NVRTC(nvrtcGetErrorString)(status));
}

/// NVRTC opens its builtins by name alone, so those beside it are found only if they are loaded.
void load_builtins(void* nvrtc) {
  auto* const get_version = GPUDIST_NVRTC(nvrtcVersion);
  int major = 0;
  int minor = 0;
  require(nvrtc, get_version(&major, &minor));
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(get_version), &library);
  const fs::path builtins =
      fs::canonical(library.dli_fname)
          .replace_filename(concat("libnvrtc-builtins.so.", major, ".", minor));
  dlopen(builtins.c_str(), RTLD_NOW);  // if they are elsewhere, NVRTC finds them or says so
}

std::vector<int> known_capabilities(void* nvrtc) {
  int count = 0;
  require(nvrtc, GPUDIST_NVRTC(nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> capabilities(count);
  require(nvrtc, GPUDIST_NVRTC(nvrtcGetSupportedArchs)(capabilities.data()));
  return capabilities;
}

std::string run_nvrtc(const std::string& source, int capability) {
  void* nvrtc = open_nvrtc();
  load_builtins(nvrtc);
  const bool is_known = std::ranges::count(known_capabilities(nvrtc), capability) != 0;
  const std::string target = is_known ? concat("-arch=sm_", capability) : "-arch=compute_75";
  const std::array options{target.c_str(), "-std=c++20", "-fmad=false"};

  nvrtcProgram program = nullptr;
  require(nvrtc, GPUDIST_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "generated.cu", 0,
                                                   nullptr, nullptr));
  const std::shared_ptr<nvrtcProgram> owner(&program, GPUDIST_NVRTC(nvrtcDestroyProgram));
  const auto fetch = [&](auto* get_size, auto* get) {
    std::size_t size = 0;
    require(nvrtc, get_size(program, &size));
    std::string bytes(size, '\0');
    require(nvrtc, get(program, bytes.data()));
    return bytes;
  };
  if (GPUDIST_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()) !=
      NVRTC_SUCCESS) {
    const std::string log =
        fetch(GPUDIST_NVRTC(nvrtcGetProgramLogSize), GPUDIST_NVRTC(nvrtcGetProgramLog));
    throw CompileError("NVRTC could not compile this metric: ", trimmed(log.c_str()));
  }
  return is_known ? fetch(GPUDIST_NVRTC(nvrtcGetCUBINSize), GPUDIST_NVRTC(nvrtcGetCUBIN))
                  : fetch(GPUDIST_NVRTC(nvrtcGetPTXSize), GPUDIST_NVRTC(nvrtcGetPTX));
}

#undef GPUDIST_NVRTC

std::string digest(const std::string& bytes) {
  return concat(std::hex, std::hash<std::string>{}(bytes));
}

/// Empty if the user has no home.
fs::path cache_folder() {
  const fs::path chosen = environment("XDG_CACHE_HOME");
  if (chosen.is_absolute()) return chosen / "gpudist";
  const fs::path home = environment("HOME");
  return home.is_absolute() ? home / ".cache" / "gpudist" : fs::path();
}

// A kept file is a line with the digest of its name and its code, then the code.

std::optional<std::string> read_kept(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string heading;
  if (!std::getline(file, heading)) return std::nullopt;
  std::string code = concat(file.rdbuf());
  if (heading != digest(path.filename().string() + code)) return std::nullopt;
  return code;
}

/// Returns false if the folder cannot be written, which costs only time.
bool keep(const fs::path& path, const std::string& code) {
  try {
    fs::create_directories(path.parent_path());
    io::OutputFile file(path);
    file.write(concat(digest(path.filename().string() + code), '\n', code));
    file.commit();
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

std::string compile(const std::string& source, int capability) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return run_nvrtc(source, capability);
  const fs::path path = folder / concat(digest(source), "-cuda", CUDART_VERSION, "-sm", capability);
  if (std::optional<std::string> kept = read_kept(path)) return *std::move(kept);
  std::string code = run_nvrtc(source, capability);
  keep(path, code);
  return code;
}

}  // namespace gpudist::cuda
