#!/usr/bin/env bash
# Usage: build_extension.sh FOLDER, from the root, in the build environment.
# Fills FOLDER with the extension and the libraries it needs, in a form that
# works once the environment is gone.
set -euo pipefail

out=$1
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT

# --batch and a throwaway output base leave no server behind. The cache lets a
# wheel for another Python reuse the kernels.
bazel --batch --nohome_rc --output_base="$scratch/bazel" build --config=wheel \
  --disk_cache="$CONDA_PREFIX/share/bazel-cache" \
  --experimental_convenience_symlinks=ignore //bindings:_core.so

extension=$out/_core.so
mkdir -p "$out"
install "$scratch"/bazel/execroot/edgefold/bazel-out/*-opt/bin/bindings/_core.so \
  "$extension"

# Usage: bundle NAME PATTERN, where PATTERN matches the library's own symbols.
# conda-forge has no static builds of these. Our copy gets a file name and symbol
# names of its own, so that it and any other in the process never meet.
bundle() {
  local library=$out/lib$1-edgefold.so file
  install "$CONDA_PREFIX/lib/lib$1.so" "$library"
  x86_64-conda-linux-gnu-nm --dynamic --defined-only -j "$library" |
    awk -F@ "/$2/"' { print $1, "edgefold" $1 }' >"$scratch/renames"
  patchelf --replace-needed "$(patchelf --print-soname "$library")" \
    "${library##*/}" "$extension"
  patchelf --set-soname "${library##*/}" "$library"
  for file in "$extension" "$library"; do
    patchelf --rename-dynamic-symbols "$scratch/renames" "$file"
    patchelf --set-rpath '$ORIGIN' "$file"
  done
}

bundle hwy hwy
bundle metis '^[A-Za-z]'
