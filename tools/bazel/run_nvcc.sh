#!/usr/bin/env bash
# Usage: run_nvcc.sh REPORT NVCC ARGUMENT...
# nvcc's messages go to REPORT, and are shown only if it fails.
set -euo pipefail
report=$1
shift

# nvcc names its temporary files by process id, and on exit deletes all of that
# id. Sandboxed actions get equal ids but share /tmp.
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

if ! "$@" 2>"$report"; then
  grep -v '^ptxas info\|bytes stack frame' "$report" >&2
  exit 1
fi
