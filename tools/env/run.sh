#!/usr/bin/env bash
# Usage: run.sh NAME COMMAND...
# Runs a command in the environment NAME, which is installed on first use.
# `micromamba run` is no substitute: it waits for the Bazel server to exit.
set -eo pipefail

CONDA_PREFIX=$(bash "$(dirname "$0")/create.sh" "$1")
shift
export CONDA_PREFIX EDGEFOLD_PREFIX=$CONDA_PREFIX
export PATH=$CONDA_PREFIX/bin:$PATH
# Bazel takes its compiler from CC.
export CC=$CONDA_PREFIX/bin/gcc CXX=$CONDA_PREFIX/bin/g++
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
  if [[ -e $script ]]; then source "$script"; fi
done
exec "$@"
