#!/usr/bin/env bash
# Usage: build_extension.sh FOLDER, from the root, in the build environment.
# Fills FOLDER with the extension and the library it needs, in a form that
# works once the environment is gone.
set -euo pipefail

out=$1
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT

# --batch and a throwaway output base leave no server and no cache behind.
bazel --batch --nohome_rc --output_base="$scratch/bazel" build --config=wheel \
  --experimental_convenience_symlinks=ignore //bindings:_core.so

extension=$out/_core.so
highway=$out/libhwy-edgefold.so
mkdir -p "$out"
install "$scratch"/bazel/execroot/edgefold/bazel-out/*-opt/bin/bindings/_core.so \
  "$extension"
install "$CONDA_PREFIX/lib/libhwy.so" "$highway"

# conda-forge has no static Highway. Our copy gets a file name and symbol names
# of its own, so that it and any other Highway in the process never meet.
x86_64-conda-linux-gnu-nm --dynamic --defined-only -j "$highway" |
  awk -F@ '/hwy/ { print $1, "edgefold" $1 }' >"$scratch/renames"
patchelf --replace-needed "$(patchelf --print-soname "$highway")" \
  "${highway##*/}" "$extension"
patchelf --set-soname "${highway##*/}" "$highway"
for file in "$extension" "$highway"; do
  patchelf --rename-dynamic-symbols "$scratch/renames" "$file"
  patchelf --set-rpath '$ORIGIN' "$file"
done
