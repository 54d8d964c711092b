# For ./dev: finds what the build needs, and installs what is missing where it can.

llvm_packages=(clang-22 lld-22 llvm-22-dev llvm-22-tools libmlir-22-dev mlir-22-tools)

has() { command -v "$1" >/dev/null; }
at_least() { [[ -n $1 && $(printf '%s\n' "$1" "$2" | sort -V | head -1) == "$2" ]]; }
has_apt() { has apt-get && has dpkg-query; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# apt_install PACKAGE...
apt_install() {
  ((EUID == 0)) || has sudo || die "there is no sudo; as root, run: apt-get install $*"
  say "installing $*"
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists that are there"
  [[ $* != *-22* ]] || apt-cache show libmlir-22-dev &>/dev/null || add_llvm_source
  # A new machine often updates itself at first, and holds dpkg's lock meanwhile.
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "$@" >/dev/null || die "apt cannot install $*"
}

add_llvm_source() {
  local release key=/etc/apt/keyrings/llvm.asc list=/etc/apt/sources.list.d/llvm-22.list
  release=$(source /etc/os-release && echo "${UBUNTU_CODENAME:-$VERSION_CODENAME}")
  say "$release has no LLVM 22, so LLVM's own apt source goes in $list, and its key in $key"
  has curl || apt_install curl ca-certificates
  mkdir -p "$build"
  curl -fsSL -o "$build/llvm.asc" https://apt.llvm.org/llvm-snapshot.gpg.key ||
    die "cannot reach apt.llvm.org; install LLVM 22 with MLIR yourself, and set KOPT_LLVM to its folder"
  as_root install -D -m 644 "$build/llvm.asc" $key
  echo "deb [signed-by=$key] https://apt.llvm.org/$release/ llvm-toolchain-$release-22 main" |
    as_root tee $list >/dev/null
  as_root apt-get update -qq >&2
}

# provide WHAT DEBIAN_PACKAGES FEDORA_PACKAGES
provide() {
  has_apt || die "this needs $1; on Fedora or RHEL, run: dnf install $3"
  apt_install $2
}

is_llvm_22() {
  [[ -n $1 && $("$1/bin/llvm-config" --version 2>/dev/null) == 22.* && -x $1/bin/mlir-tblgen &&
    -x $1/bin/clang++ && -x $1/bin/ld.lld && -f $("$1/bin/llvm-config" --cmakedir)/../mlir/MLIRConfig.cmake ]]
}

# Sets $llvm. A build folder keeps using the LLVM that it was configured with.
need_llvm() {
  local parts="llvm-config, clang++, ld.lld, mlir-tblgen, and MLIR's headers and static libraries"
  if [[ -n ${KOPT_LLVM:-} ]]; then
    is_llvm_22 "$KOPT_LLVM" || die "KOPT_LLVM is '$KOPT_LLVM', which is no LLVM 22 with $parts"
    llvm=$(realpath "$KOPT_LLVM")
  else
    for llvm in "$(readlink "$build/llvm")" "$(llvm-config-22 --prefix 2>/dev/null)" \
      "$(llvm-config --prefix 2>/dev/null)" /usr/lib64/llvm22 /usr/lib/llvm-22; do
      is_llvm_22 "$llvm" && break
    done
    if ! is_llvm_22 "$llvm"; then
      has_apt || die "this needs LLVM 22 with $parts. Install it from your system's packages, or unpack" \
        "a 22.1 release from github.com/llvm/llvm-project/releases, and set KOPT_LLVM to its folder"
      apt_install "${llvm_packages[@]}"
    fi
  fi
  [[ ! -L $build/llvm || $(readlink "$build/llvm") == "$llvm" ]] ||
    die "$build was configured for $(readlink "$build/llvm"); remove it to build with $llvm"
  mkdir -p "$build"
  ln -sfn "$llvm" "$build/llvm"
}

# need_header HEADER DEBIAN_PACKAGES FEDORA_PACKAGES
need_header() {
  echo "#include <$1>" | "$llvm/bin/clang++" ${CXXFLAGS:-} -E -x c++ - &>/dev/null || provide "<$1>" "$2" "$3"
}

# need_llvm_tool FILE DEBIAN_PACKAGE
need_llvm_tool() {
  need_llvm
  compgen -G "$llvm/$1" >/dev/null && return
  has_apt && [[ $llvm == /usr/lib/llvm-22 ]] || die "this needs $1 in $llvm"
  apt_install "$2"
}

need_python() {
  [[ -x $python ]] && "$python" -m pip --version &>/dev/null && return
  python3 -c 'import ensurepip' 2>/dev/null || provide "Python with venv" "python3 python3-venv" python3.12
  local base
  for base in python3 python3.{14,13,12,11,10} ""; do
    "$base" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && break
  done
  [[ -n $base ]] || die "this needs Python 3.10 or later; on RHEL, run: dnf install python3.12"
  "$base" -m venv --clear "$build/venv" || die "cannot make a virtual environment in $build/venv"
}

# fetch FOLDER PACKAGE...: unpacks the packages' wheels in build/FOLDER.
fetch() {
  local folder=$build/$1
  shift
  [[ -f $folder/.fetched && $(<"$folder/.fetched") == "$*" ]] && return
  need_python
  say "fetching $*"
  "$python" -m pip install -q --disable-pip-version-check --no-deps --upgrade --target "$folder" "$@" >&2 ||
    die "cannot fetch $* from PyPI"
  echo "$*" >"$folder/.fetched"
}

need_cmake() {
  PATH=$build/cmake/cmake/data/bin:$build/ninja/bin:$PATH
  at_least "$(cmake --version 2>/dev/null | grep -om1 '[0-9][0-9.]*')" 3.24 || fetch cmake 'cmake==3.31.*'
  has ninja || fetch ninja 'ninja==1.13.*'
  hash -r
}

need_compiler() {
  need_llvm
  need_cmake
  need_header cstddef g++ "gcc-c++ libstdc++-static"
  need_header zlib.h zlib1g-dev zlib-devel
  need_header zstd.h libzstd-dev libzstd-devel
  need_header lz4.h liblz4-dev lz4-devel
}

# Prints the file that kopt would take from an installed toolkit.
in_toolkit() {
  for toolkit in "${CUDA_HOME:-}" "${CUDA_ROOT:-}" "${CUDA_PATH:-}"; do
    [[ -n $toolkit && -e $toolkit/$1 ]] && echo "$toolkit/$1" && return
  done
  [[ $1 == bin/* ]] && command -v "${1#bin/}" && return
  [[ -e /usr/local/cuda/$1 ]] && echo "/usr/local/cuda/$1"
}

# kopt looks in build/nvidia for whatever the installed toolkit lacks.
need_cuda() {
  local wanted=() release
  release=$("$(in_toolkit bin/ptxas)" --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\).*/\1/p') || true
  if at_least "$release" 12.4; then
    in_toolkit bin/nvdisasm >/dev/null || wanted+=('nvidia-cuda-nvdisasm==13.5.*')
    in_toolkit nvvm/libdevice/libdevice.10.bc >/dev/null || wanted+=(nvidia-nvvm==13.0.88)
  else
    [[ -z $release ]] || say "the installed ptxas is $release, and kopt needs 12.4 or later"
    wanted=(nvidia-cuda-nvcc==13.0.88 'nvidia-cuda-nvdisasm==13.5.*' nvidia-nvvm==13.0.88)
  fi
  ((${#wanted[@]})) || return 0
  fetch cuda "${wanted[@]}"
  ln -sfn cuda/nvidia "$build/nvidia"
}

need_test_tools() {
  need_python
  if ! cmp -s "$root/requirements-dev.txt" "$build/venv/requirements.txt"; then
    say "installing the Python test tools"
    "$python" -m pip install -q --disable-pip-version-check -r "$root/requirements-dev.txt" >&2 ||
      die "cannot install requirements-dev.txt"
    cp "$root/requirements-dev.txt" "$build/venv/requirements.txt"
  fi
}

need_frontends() {
  local wanted=$root/test/frontends/requirements.txt folder=$build/frontends
  cmp -s "$wanted" "$folder/requirements.txt" && return
  need_python
  say "installing PyTorch, Triton and CuTe DSL, which take 6 GB"
  "$python" -m venv --clear "$folder" &&
    "$folder/bin/python" -m pip install -q --disable-pip-version-check --no-cache-dir -r "$wanted" >&2 ||
    die "cannot install $wanted"
  cp "$wanted" "$folder/requirements.txt"
}

# Only Debian packages Chromium itself. Elsewhere the HTML report's tests are skipped without it.
need_browser() {
  has chromium || has chromium-browser || [[ $(source /etc/os-release && echo "$ID") != debian ]] ||
    apt_install chromium fonts-dejavu-core
}
