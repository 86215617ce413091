#!/usr/bin/env bash
# Usage: test_arm.sh [BAZEL OPTIONS...], under ./dev.
# Cross-compiles the C++ tests for aarch64, and runs them under QEMU.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
source tools/env/cache.sh

googletest=/usr/src/googletest
if ! qemu=$(command -v qemu-aarch64) || [[ ! -d $googletest ]]; then
  echo "test-arm: QEMU and GoogleTest's sources are needed" \
    "(Debian: apt install qemu-user googletest)" >&2
  exit 1
fi

toolchain=$(bash tools/env/create.sh arm)
triple=aarch64-conda-linux-gnu
runtime=$("$toolchain/bin/$triple-g++" -print-file-name=libstdc++.so.6)

# Lays out the libraries as a conda environment does, which is where
# installed_library.bzl looks for them. The headers are those that x86 uses.
build_libraries() {
  local prefix=$1 parts=("$googletest"/google{test,mock})
  mkdir -p "$prefix"/{include,lib}
  cp -rL "$CONDA_PREFIX"/include/{dlpack,eigen3,hwy} "$prefix/include"
  cp -r "${parts[0]}/include/gtest" "${parts[1]}/include/gmock" "$prefix/include"
  library() {
    "$toolchain/bin/$triple-g++" -std=c++20 -O1 -pthread -shared -fPIC -I. \
      -I"$prefix/include" "${parts[@]/#/-I}" -o "$prefix/lib/lib$1.so" "$2"
  }
  library hwy tools/wheel/highway_targets.cc
  library gtest "${parts[0]}/src/gtest-all.cc"
  library gmock "${parts[1]}/src/gmock-all.cc"
  library gmock_main "${parts[1]}/src/gmock_main.cc"
}

digest=$(cat tools/env/{arm,dev}.lock tools/test_arm.sh tools/wheel/highway_targets.cc \
  "$googletest/CMakeLists.txt" | sha256sum)
libraries=$(cached "arm-libraries-${digest:0:12}" build_libraries)

# An output base of its own, since a change of compiler would discard ./dev's.
exec bazel --batch --output_base="$PWD/.dev/arm" test --config=arm \
  --repo_env=CC="$toolchain/bin/$triple-gcc" --repo_env=EDGEFOLD_PREFIX="$libraries" \
  --disk_cache="$toolchain/share/bazel-cache" --run_under="$qemu" \
  --test_env=QEMU_LD_PREFIX="$toolchain/$triple/sysroot" \
  --test_env=QEMU_SET_ENV=LD_LIBRARY_PATH="${runtime%/*}" \
  //tests/cpp/... "$@"
