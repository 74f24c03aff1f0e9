#!/bin/bash
# Installs whatever is missing for some jobs: system packages, then tools/requirements/JOB.txt.
#
#   setup.sh ENVIRONMENT JOB...
#
# A job is the name of such a file, or one of the cases in find_missing_packages.
set -euo pipefail

environment=$1
shift
python=${PYTHON:-python3}
requirements=$(dirname "$0")/requirements

has_command() { command -v "$1" >/dev/null; }
has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ -
}
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1"; }
has_libfuzzer() {
  compgen -G "$("${CLANG:-clang++-19}" -print-resource-dir)/lib/*/libclang_rt.fuzzer*"
}
has_python_headers() {
  [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]
}

# `require PACKAGE CHECK...` and `prefer PACKAGE CHECK...` note the package if the check fails.
required=() preferred=()
require() { "${@:2}" &>/dev/null || required+=("$1"); }
prefer() { "${@:2}" &>/dev/null || preferred+=("$1"); }

find_missing_packages() {
  case $1 in
    build)
      require g++ has_command "${CXX:-c++}"
      require cmake has_command cmake
      require ninja-build has_command ninja
      require python3-venv "$python" -c 'import ensurepip'
      require python3-dev has_python_headers
      prefer ccache has_command ccache
      # Where these four are absent or too old, the build fetches them with git.
      prefer libfmt-dev has_header fmt/core.h
      prefer libhwy-dev has_header hwy/highway.h
      prefer libprotozero-dev has_header protozero/pbf_reader.hpp
      prefer zlib1g-dev has_header zlib.h
      prefer git has_command git
      prefer opencl-c-headers has_header CL/cl.h # or the OpenCL back end is left out
      ;;
    lint) require libgtest-dev has_header gtest/gtest.h ;;
    test)
      require libgtest-dev has_header gtest/gtest.h
      PATH=$PATH:/usr/sbin require iproute2 has_command ip # joins two network namespaces
      ;;
    fuzz)
      require clang-19 has_command "${CLANG:-clang++-19}"
      require libclang-rt-19-dev has_libfuzzer
      prefer llvm-19 has_command llvm-symbolizer-19 # gives a fault's source lines
      ;;
    opencl)
      require opencl-c-headers has_header CL/cl.h
      require pocl-opencl-icd compgen -G '/etc/OpenCL/vendors/*.icd'
      require libclblast1 has_library libclblast.so.1
      prefer oclgrind has_command oclgrind # registers no driver, so only its own tests meet it
      ;;
    onednn) require libdnnl-dev has_header dnnl.hpp ;;
    aarch64)
      require g++-aarch64-linux-gnu has_command aarch64-linux-gnu-g++
      require qemu-user has_command qemu-aarch64
      ;;
    dataset) require dataset-fashion-mnist test -d /usr/share/datasets/fashion-mnist ;;
  esac
}

can_use_apt() { has_command apt-get && { [ "$(id -u)" = 0 ] || has_command sudo; }; }

run_apt() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qy "$@")
  if [ "$(id -u)" = 0 ]; then "${command[@]}"; else sudo "${command[@]}"; fi
}

install_system_packages() {
  local tried=$environment.preferred
  # A release that lacks a preferred package is asked for it once, not on every run.
  if [ "$(cat "$tried" 2>/dev/null)" = "${preferred[*]}" ] || ! can_use_apt; then preferred=(); fi
  [ $((${#required[@]} + ${#preferred[@]})) -gt 0 ] || return 0
  if ! can_use_apt; then
    echo "Install these first (the names are Debian's): ${required[*]}" >&2
    exit 1
  fi
  echo "Installing with apt: ${required[*]} ${preferred[*]}"
  run_apt update || echo "Going on with the package lists at hand." >&2
  run_apt install --no-install-recommends "${required[@]}"
  local package unavailable=()
  for package in "${preferred[@]}"; do
    run_apt install --no-install-recommends "$package" || unavailable+=("$package")
  done
  echo "${unavailable[*]}" >"$tried"
}

create_environment() {
  "$environment/bin/python" -c 'import pip' &>/dev/null && return
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "Trivet needs Python 3.10 or later; choose one with PYTHON=/path/to/python3." >&2
    exit 1
  fi
  "$python" -m venv --clear "$environment"
}

install_python_packages() {
  local wanted=$requirements/$1.txt installed=$environment/installed-$1.txt
  if [ -f "$wanted" ] && ! cmp -s "$wanted" "$installed"; then
    echo "Installing into $environment: $wanted"
    "$environment/bin/python" -m pip install --disable-pip-version-check -r "$wanted"
    cp "$wanted" "$installed"
  fi
}

# Unpacked beside the environment and not installed: a second architecture would have apt upgrade
# or remove packages of the first.
unpack_arm64_libraries() (
  root=$(dirname "$environment")/aarch64
  packages=(libfmt-dev libfmt9 libhwy-dev libhwy1 libprotozero-dev zlib1g-dev zlib1g libgtest-dev)
  [ "$(cat "$root/packages" 2>/dev/null)" != "${packages[*]}" ] || exit 0
  echo "Unpacking into $root, for arm64: ${packages[*]}"
  rm -rf "$root"
  mkdir -p "$root/apt/lists/partial"
  cd "$root/apt"
  touch status
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$PWD"
    -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status="$PWD/status"
    -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download "${packages[@]}"
  for file in *.deb; do dpkg-deb --extract "$file" ..; done
  cd ..
  rm -rf apt
  # Debian 12 keeps zlib in /lib, behind an absolute link.
  if [ -d lib ]; then cp -a lib usr/; fi
  ln -sf libz.so.1 usr/lib/aarch64-linux-gnu/libz.so
  echo "${packages[*]}" >packages
)

# Checkouts share the environment, and take turns at changing it.
mkdir -p "$(dirname "$environment")"
exec 9>"$environment.lock"
if has_command flock; then flock 9; fi

for job in "$@"; do find_missing_packages "$job"; done
install_system_packages
if [[ " $* " = *" aarch64 "* ]]; then unpack_arm64_libraries; fi
create_environment
for job in "$@"; do install_python_packages "$job"; done
