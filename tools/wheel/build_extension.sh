#!/usr/bin/env bash
# Usage: build_extension.sh FOLDER, from the root, in the build environment.
# Fills FOLDER with the extension and the libraries it needs, in a form that
# works once the environment is gone.
set -euo pipefail

out=$1
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT

# --batch and a throwaway output base leave no server behind. The cache lets a
# wheel for another Python, and ./dev, reuse the kernels.
bazel --batch --nohome_rc --output_base="$scratch/bazel" build --config=wheel \
  --repo_env=CC="$CC" --disk_cache="$CONDA_PREFIX/share/bazel-cache" \
  --experimental_convenience_symlinks=ignore //bindings:_core.so

extension=$out/_core.so
mkdir -p "$out"
install "$scratch"/bazel/execroot/edgefold/bazel-out/*-opt/bin/bindings/_core.so \
  "$extension"

# Usage: bundle FILE PATTERN USER..., where PATTERN matches the library's own symbols.
# Our copy gets a file name and symbol names of its own, so that it and any other
# in the process never meet.
bundle() {
  local library=$out/${1%%.*}-edgefold.so soname file
  install -s --strip-program=x86_64-conda-linux-gnu-strip "$CONDA_PREFIX/lib/$1" "$library"
  x86_64-conda-linux-gnu-nm --dynamic --defined-only -j "$library" |
    awk -F@ "/$2/"' && !seen[$1]++ { print $1, "edgefold" $1 }' >"$scratch/renames"
  soname=$(patchelf --print-soname "$library")
  patchelf --set-soname "${library##*/}" "$library"
  for file in "${@:3}" "$library"; do
    patchelf --replace-needed "$soname" "${library##*/}" "$file"
    patchelf --rename-dynamic-symbols "$scratch/renames" "$file"
    patchelf --set-rpath '$ORIGIN' "$file"
  done
}

# conda-forge has no static builds of these.
bundle libhwy.so hwy "$extension"
bundle libmetis.so '^[A-Za-z]' "$extension"
# Highway's runtime. A process has one library of a name, so if we loaded the
# system's, a package imported later could not load the newer one that it needs.
bundle libstdc++.so.6 '^_' "$out/libhwy-edgefold.so"
bundle libgcc_s.so.1 '^_' "$out"/lib{hwy,stdc++}-edgefold.so
