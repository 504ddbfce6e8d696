# shellcheck shell=bash
# Set-up that the other scripts share. Source it; all its messages go to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
program=${GPUDIST_PROGRAM:-$root/build/gpudist}

say() { printf 'gpudist: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the Debian and Ubuntu packages for each purpose named. "a|b" means either.
packages_for() {
  local purpose
  for purpose; do
    case $purpose in
      build) echo g++ cmake ninja-build fonts-dejavu-core libaec-dev libbrotli-dev \
        libcli11-dev libeigen3-dev libfreetype-dev libhdf5-dev libhwy-dev liblzf-dev \
        libminizip-dev libpng-dev libspdlog-dev libtomlplusplus-dev libyaml-cpp-dev \
        libsqlite3-dev nlohmann-json3-dev libxxhash-dev zlib1g-dev 'libcatch2-dev|catch2' ;;
      python) echo patchelf python3 python3-dev python3-venv ;;
      sanitize) echo clang libclang-rt-dev libomp-dev llvm ;;
      package) echo dpkg-dev file git ;;
      lint) echo clang-format clang-tidy git libomp-dev shellcheck ;;
      fuzz) echo clang cmake libclang-rt-dev ninja-build nlohmann-json3-dev ;;
    esac
  done
}

has_apt() { command -v dpkg-query >/dev/null && command -v apt-get >/dev/null; }

is_installed() {
  # A tool from another source, such as a newer CMake, will do.
  case $1 in
    cmake | clang-format | clang-tidy | git | shellcheck) command -v "$1" >/dev/null && return ;;
    ninja-build) command -v ninja >/dev/null && return ;;
  esac
  local names
  IFS='|' read -ra names <<<"$1"
  [[ $(dpkg-query -W -f '${db:Status-Status};' "${names[@]}" 2>/dev/null) =~ (^|;)installed ]]
}

# Prints the first of "a|b" that this release has, or else the last.
available_name() {
  local name names
  IFS='|' read -ra names <<<"$1"
  for name in "${names[@]}"; do
    [[ $(apt-cache show "$name" 2>/dev/null) == Package:* ]] && break
  done
  echo "$name"
}

# Installs what the named purposes lack. Without apt, explain_failure lists the packages instead.
install_packages() {
  has_apt || return 0
  local package missing=() names=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package in $(packages_for "$@"); do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt-get: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "sudo is missing; ask an administrator to install them"
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" update </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
  for package in "${missing[@]}"; do names+=("$(available_name "$package")"); done
  "${apt[@]}" install -y --no-install-recommends "${names[@]}" </dev/null >&2 ||
    die "could not install ${names[*]}; install them, then run this again"
}

# explain_failure MESSAGE PURPOSE...
explain_failure() {
  has_apt || say "install your system's equivalents of: $(packages_for "${@:2}" | tr '\n' ' ')"
  die "$1"
}

# Runs a command while no other script is setting up this checkout.
exclusively() {
  mkdir -p "$root/build"
  (
    if command -v flock >/dev/null; then flock 9; fi
    "$@" 9>&-
  ) 9>"$root/build/.lock" </dev/null >&2
}

configure_unlocked() {
  install_packages build
  [[ -f $root/build/build.ninja && $# -eq 0 ]] && return
  # Other systems have no static archives under the names that a self-contained build needs.
  has_apt || set -- -DGPUDIST_SELF_CONTAINED=OFF "$@"
  cmake -S "$root" --preset default "$@" || explain_failure "could not configure the build" build
}

build_unlocked() {
  configure_unlocked
  # The stamp dates from the start, so that an edit made during the build counts as new.
  touch "$root/build/.building"
  cmake --build "$root/build" --target gpudist_program "$@" || die "the build failed"
  mv "$root/build/.building" "$root/build/.built"
}

# configure [CMAKE_OPTION...]
configure() { exclusively configure_unlocked "$@"; }

# build TARGET...: the program is always among them.
build() { exclusively build_unlocked "$@"; }

# Builds $program unless it is newer than every source, or the user has chosen another. CMake is
# not asked, because its check takes longer than a small job.
build_program_if_needed() {
  [[ -z ${GPUDIST_PROGRAM:-} ]] || return 0
  local stamp=$root/build/.built sources=("$root"/{app,kernels,lib,scripts/cmake,CMakeLists.txt})
  [[ -x $program && -f $stamp && -z $(find "${sources[@]}" -newer "$stamp" -print -quit) ]] ||
    build gpudist_program
}

make_venv_unlocked() {
  local requirements=$root/scripts/requirements stamp=$root/.venv/.$1
  [[ -f $stamp && -z $(find "$requirements" -newer "$stamp") ]] && return
  install_packages python
  say "installing scripts/requirements/$1.txt into .venv"
  [[ -x $root/.venv/bin/pip ]] || python3 -m venv "$root/.venv" ||
    explain_failure "could not create .venv" python
  "$root/.venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements/$1.txt" ||
    die "could not install the Python packages"
  touch "$stamp"
}

# make_venv NAME: puts scripts/requirements/NAME.txt into .venv.
make_venv() { exclusively make_venv_unlocked "$1"; }

# python_with NAME MODULES: prints a Python that imports MODULES: that of `make_venv NAME`, if the
# one on the PATH does not.
python_with() {
  if python3 -c "import $2" 2>/dev/null; then
    echo python3
  else
    make_venv "$1"
    echo "$root/.venv/bin/python"
  fi
}

# Adds the Python package to the default build, for the Python of .venv.
configure_package() {
  make_venv binding
  configure -DGPUDIST_PYTHON=ON -DPython_EXECUTABLE="$root/.venv/bin/python"
}

# Sets $programs to the folder of all built programs: that of GPUDIST_PROGRAM, or a fresh build.
build_all_if_needed() {
  [[ -n ${GPUDIST_PROGRAM:-} ]] || build all
  # shellcheck disable=SC2034
  programs=$(cd "$(dirname "$program")" && pwd)
}
