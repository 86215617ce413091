#!/usr/bin/env bash
# Usage: test_frameworks.sh [NAME...] [PYTEST OPTIONS...], under ./dev, once built.
# Runs tests/frameworks/test_NAME*.py in the environment NAME.
set -euo pipefail
shopt -s inherit_errexit
root=$(readlink -f "$(dirname "$0")/../..")
cd "$root"

names=()
while (($#)) && [[ $1 != -* ]]; do
  if [[ ! -e tests/frameworks/test_$1.py || ! -e tools/env/$1.lock ]]; then
    echo "test-frameworks: NAME must be chainer, dgl or mxnet, but is $1" >&2
    exit 2
  fi
  names+=("$1")
  shift
done
((${#names[@]})) || names=(chainer dgl mxnet)

status=0
for name in "${names[@]}"; do
  python=$(bash tools/env/python_of.sh "$name")
  tests=("tests/frameworks/test_$name"*.py)
  # That environment has the oldest PyTorch, and PyG's compiled extensions.
  [[ $name != dgl ]] || tests+=(tests/pyg)
  # Chainer imports numpy.distutils, which fails with setuptools' own distutils.
  SETUPTOOLS_USE_DISTUTILS=stdlib DGLBACKEND=pytorch PYTHONNOUSERSITE=1 \
    "$python" -m pytest "${tests[@]}" "$@" || status=$?
done
exit "$status"
