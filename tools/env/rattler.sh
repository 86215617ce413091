#!/usr/bin/env bash
# Usage: rattler.sh ARGUMENTS...
# Runs conda_forge.py with a plain Python, fetching py-rattler if it has none.
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(readlink -f "$0")")
source "$here/cache.sh"

version=$(awk -F= '$1 == "py-rattler" { print $3 }' "$here/dev.lock")
python=${EDGEFOLD_PYTHON:-python3}

give_up() {
  echo "edgefold: $1. Setting up needs either micromamba, or Python 3.10 or" \
    "later with pip or venv (Debian: apt install python3-pip)." >&2
  exit 1
}

fetch_rattler() {
  local folder=$1 pip_python=$python
  if ! "$python" -m pip --version &>/dev/null; then
    "$python" -m venv "$folder/venv" &>/dev/null ||
      give_up "$python has neither pip nor a working venv"
    pip_python=$folder/venv/bin/python
  fi
  "$pip_python" -m pip install --quiet --no-user --only-binary :all: \
    --target "$folder/site" "py-rattler==$version"
}

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
  give_up "$python is missing or too old"
if ! "$python" -c "from importlib.metadata import version
assert version('py-rattler') == '$version'" 2>/dev/null; then
  PYTHONPATH=$(cached "rattler-$version" fetch_rattler)/site
  export PYTHONPATH
fi
exec "$python" "$here/conda_forge.py" "$@"
