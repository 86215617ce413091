#!/usr/bin/env bash
# Usage: registers_test.sh REPORT...
# Fails if ptxas gave any kernel, on any architecture, a stack frame or a spill.
# It also fails if a float32 attention kernel has over 96 registers on sm_90.
set -euo pipefail

awk '
  /Compiling entry function/ {
    kernel = $7 " " $9
    seen[$9]++
    # This is how the walks of Vector<float, ...> are mangled.
    is_attention = $7 ~ /(Forward|Backward)WalkINS[0-9_]*6VectorIf/ && $9 ~ /sm_90/
  }
  /bytes stack frame/ && $1 + $5 + $9 > 0 { print kernel ":" $0; failed = 1 }
  /Used [0-9]+ registers/ && is_attention {
    attentions++
    if ($5 > most) most = $5
    if ($5 > 96) { print kernel ": " $5 " registers"; failed = 1 }
  }
  END {
    for (target in seen) { print target ": " seen[target] " kernels"; targets++ }
    print attentions " float32 attention kernels, with up to " most " registers"
    exit failed || targets != 3 || attentions == 0
  }
' "$@"
