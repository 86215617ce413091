#!/usr/bin/env bash
# Usage: test_frameworks.sh [NAME...] [PYTEST OPTIONS...], under ./dev, once built.
# Runs tests/frameworks/test_NAME.py in the environment NAME.
set -euo pipefail
shopt -s inherit_errexit
root=$(readlink -f "$(dirname "$0")/../..")
cd "$root"

names=()
while (($#)) && [[ $1 != -* ]]; do
  if [[ ! -e tests/frameworks/test_$1.py ]]; then
    echo "test-frameworks: NAME must be chainer, dgl or mxnet, but is $1" >&2
    exit 2
  fi
  names+=("$1")
  shift
done
((${#names[@]})) || names=(chainer dgl mxnet)

# Puts an extension for PYTHON beside ./dev's own, under a name that only that
# version of Python imports. Bazel compiles the bindings again, not the kernels.
build_for() {
  local python=$1 built=bazel-bin/bindings/_core.so suffix
  suffix=$("$python" -c 'import sysconfig as s; print(s.get_config_var("EXT_SUFFIX"))')
  local extension=bindings/python/edgefold/_core$suffix stamp=.dev/_core$suffix.from
  if [[ -e $extension ]] && sha256sum --check --status "$stamp" 2>/dev/null; then
    return
  fi
  mkdir -p .dev
  EDGEFOLD_PYTHON=$python bazel build //bindings:_core.so
  install "$built" "$extension"
  bazel build //bindings:_core.so # Back to the one that ./dev links to.
  sha256sum "$built" >"$stamp"
}

status=0
for name in "${names[@]}"; do
  python=$(bash tools/env/create.sh "$name")/bin/python
  build_for "$python" >&2 </dev/null
  # Chainer imports numpy.distutils, which fails with setuptools' own distutils.
  SETUPTOOLS_USE_DISTUTILS=stdlib DGLBACKEND=pytorch PYTHONNOUSERSITE=1 \
    "$python" -m pytest "tests/frameworks/test_$name.py" "$@" || status=$?
done
exit "$status"
