#!/usr/bin/env bash
# Usage: install_over.sh NAME
# Installs the checkout with pip, into a virtual environment that also sees the
# packages of the environment NAME. Prints the path of its Python.
set -euo pipefail
shopt -s inherit_errexit
root=$(readlink -f "$(dirname "$0")/../..")

venv=$root/.dev/installed/$1
"$(bash "$root/tools/env/create.sh" "$1")/bin/python" -m venv --clear \
  --system-site-packages "$venv"
env -u PYTHONPATH "$venv/bin/pip" install --no-deps "$root" >&2 </dev/null
echo "$venv/bin/python"
