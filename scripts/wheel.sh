# For ./dev: builds the library of a wheel, stages it in build/wheel with its licences, and packs it.

arm_root=$build/aarch64/root

# Unpacks, without installing them, the arm64 packages of the libraries that kopt links.
need_arm_root() {
  [[ -f $arm_root/.fetched ]] && return
  has_apt && [[ $llvm == /usr/lib/llvm-22 ]] ||
    die "a wheel for another processor needs Debian's or Ubuntu's LLVM; or run ./dev wheel on an Arm machine"
  local folder=$build/aarch64/packages gcc version
  gcc=$(basename "$(dirname "$("$llvm/bin/clang++" -print-file-name=libstdc++.a)")")
  version=$(dpkg-query -W -f '${Version}' llvm-22-dev)
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$folder"
    -o Dir::State::Lists="$folder/lists" -o Dir::State::Status=/dev/null -o APT::Sandbox::User="$(id -un)")
  say "fetching LLVM $version for arm64"
  mkdir -p "$folder/lists/partial" "$arm_root"
  "${apt[@]}" update >&2 || say "apt-get update failed; trying the lists that are there"
  (cd "$folder" && "${apt[@]}" download {llvm-22-dev,libmlir-22-dev}="$version" libc6 libc6-dev linux-libc-dev \
    "libgcc-$gcc-dev" "libstdc++-$gcc-dev" zlib1g-dev libzstd-dev liblz4-dev) >&2 ||
    die "apt's sources have no arm64 packages of this LLVM; run ./dev wheel on an Arm machine"
  for package in "$folder"/*.deb; do dpkg-deb -x "$package" "$arm_root"; done
  rm -r "$folder"
  touch "$arm_root/.fetched"
}

# stage_licence NAME FILE...: stages the first of the files or folders that exists.
stage_licence() {
  local name=$1 path
  shift
  for path in "$@"; do
    [[ -e $path ]] && find -L "$path" -type f -exec cat {} + >"$build/wheel/licenses/$name.txt" && return
  done
  die "cannot find the licence of $name, which the wheel links, at: $*"
}

stage_licences() {
  local debian=/usr/share/doc fedora=/usr/share/licenses
  mkdir "$build/wheel/licenses"
  stage_licence llvm $debian/llvm-22-dev/copyright $fedora/llvm* "$root/LICENSE"
  stage_licence zlib $debian/zlib1g/copyright $fedora/zlib*
  stage_licence zstd $debian/libzstd1/copyright $fedora/libzstd
  stage_licence lz4 $debian/liblz4-1/copyright $fedora/lz4-libs
  stage_licence libstdc++ $debian/libstdc++6/copyright $fedora/libgcc
  stage_licence GPL-3 /usr/share/common-licenses/GPL-3 $fedora/libgcc/COPYING3
  stage_licence zig "$build/zig/ziglang/LICENSE"
}

# stage_library [PROCESSOR]: builds for any Linux with glibc 2.28 on that processor, or with no
# argument only for the local system.
stage_library() {
  local processor=${1:-} folder=$build/release flags=()
  local options=(-DKOPT_ENABLE_ASSERTIONS=OFF -DKOPT_BUILD_TESTS=OFF)
  # The wheel's test links the objects of the other tests, which saves compiling kopt twice.
  [[ -z ${KOPT_WHEEL_OBJECTS:-} ]] || folder=$KOPT_WHEEL_OBJECTS options=()
  need_compiler
  rm -rf "$build/wheel"
  mkdir "$build/wheel"
  if [[ -z $processor ]]; then
    configure "$folder" "${options[@]}"
    ninja -C "$folder" KoptC >&2
    strip -o "$build/wheel/libkopt.so" "$folder/lib/libkopt.so"
    strip -o "$build/wheel/libkopt_cute.so" "$folder/lib/libkopt_cute.so"
    return
  fi
  if [[ $processor != "$(uname -m)" ]]; then
    [[ $processor == aarch64 ]] || die "./dev wheel builds for $(uname -m) or aarch64, and not for '$processor'"
    need_arm_root
    folder=$build/aarch64/release flags=(--target=aarch64-linux-gnu --sysroot="$arm_root")
    local libraries=$arm_root/usr/lib/aarch64-linux-gnu
    options+=(-DKOPT_TARGET_ROOT="$arm_root" -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY
      -DCMAKE_CXX_COMPILER_TARGET=aarch64-linux-gnu -DCMAKE_CXX_FLAGS="-O2 '--sysroot=$arm_root'"
      -DKOPT_ZLIB="$libraries/libz.a" -DKOPT_ZSTD="$libraries/libzstd.a" -DKOPT_LZ4="$libraries/liblz4.a")
  fi
  # Zig's linker driver knows the symbols of each glibc, so no old system is needed.
  fetch zig ziglang==0.17.1
  options+=(-DKOPT_PORTABLE_CC="$build/zig/ziglang/zig;cc;-target;$processor-linux-gnu.2.28"
    -DKOPT_LIBSTDCXX="$("$llvm/bin/clang++" "${flags[@]}" -print-file-name=libstdc++.a)")
  configure "$folder" "${options[@]}"
  cmake "$folder" --log-level=WARNING "${options[@]}" >&2
  mkdir -p "$folder/portable"
  ZIG_GLOBAL_CACHE_DIR=$build/zig/cache ZIG_LOCAL_CACHE_DIR=$build/zig/cache ninja -C "$folder" KoptPortable >&2
  cp "$folder"/portable/libkopt{,_cute}.so "$build/wheel"
  stage_licences
}

# make_wheel PROCESSOR FOLDER: prints the path of the wheel.
make_wheel() {
  need_python
  stage_library "$1"
  rm -f "$2"/kopt-*_"$1".whl
  KOPT_WHEEL_PROCESSOR=$1 "$python" -m pip wheel -q --disable-pip-version-check --no-deps -w "$2" "$root"
  ls "$2"/*_"$1".whl
}
