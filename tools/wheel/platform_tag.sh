#!/usr/bin/env bash
# Usage: platform_tag.sh EXTENSION, in the build environment.
# Prints manylinux_2_28_x86_64 if the loader of glibc 2.28 finds all that the
# extension needs, apart from Python, in that glibc or beside the extension.
# Otherwise prints linux_x86_64, which promises nothing. That can happen because
# the CUDA runtime comes from the machine, and not from a locked environment.
set -euo pipefail

extension=$(realpath "$1")
glibc=$CONDA_PREFIX/x86_64-conda-linux-gnu/sysroot/lib64

# With these variables the loader runs nothing. As for `ldd -r`, it lists each
# library, and each symbol or version that it cannot find.
report=$(env -i LD_TRACE_LOADED_OBJECTS=1 LD_BIND_NOW=1 LD_WARN=1 \
  "$glibc/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$glibc" "$extension" 2>&1)

if missing=$(grep -vF -e 'linux-vdso.so.1 (' -e 'ld-linux-x86-64.so.2 (' \
  -e "=> $glibc/" -e "=> ${extension%/*}/" \
  -e 'undefined symbol: Py' -e 'undefined symbol: _Py' <<<"$report"); then
  printf 'edgefold: this is no manylinux wheel, since glibc 2.28 lacks:\n%s\n' "$missing" >&2
  echo linux_x86_64
else
  echo manylinux_2_28_x86_64
fi
