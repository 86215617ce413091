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

# highway_targets.cc is linked in, and stands in for this library.
patchelf --remove-needed libhwy.so.1 "$extension"

# conda-forge has no static METIS. Our copy gets a file name and symbol names of
# its own, so that it and any other in the process never meet.
metis=$out/libmetis-edgefold.so
install -s --strip-program=x86_64-conda-linux-gnu-strip "$CONDA_PREFIX/lib/libmetis.so" "$metis"
x86_64-conda-linux-gnu-nm --dynamic --defined-only -j "$metis" |
  awk '/^[A-Za-z]/ { print $1, "edgefold" $1 }' >"$scratch/renames"
patchelf --replace-needed "$(patchelf --print-soname "$metis")" "${metis##*/}" "$extension"
patchelf --set-soname "${metis##*/}" "$metis"
for file in "$extension" "$metis"; do
  patchelf --rename-dynamic-symbols "$scratch/renames" "$file"
  patchelf --set-rpath '$ORIGIN' "$file"
done
