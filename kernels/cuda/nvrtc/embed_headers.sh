#!/usr/bin/env bash
# Usage: embed_headers.sh HEADER...
# Prints the definition of EmbeddedHeaders, which holds the text of each header.
set -euo pipefail

cat <<'END'
#include "kernels/cuda/nvrtc/embedded_headers.h"
namespace edgefold::internal::cuda {
std::span<const EmbeddedHeader> EmbeddedHeaders() {
  static constexpr EmbeddedHeader kHeaders[] = {
END
for header; do
  # In another workspace, the path starts with the repository's folder.
  printf '{"kernels/%s", R"header(' "${header##*kernels/}"
  cat "$header"
  echo ')header"},'
done
printf '  };\n  return kHeaders;\n}\n}\n'
