#!/usr/bin/env bash
# Usage: create.sh NAME
# Installs NAME.lock, and NAME.pip if there is one, unless that is already done.
# Prints the prefix.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
source "$here/cache.sh"

name=$1
lock=$here/$name.lock
wheels=$here/$name.pip

install_lock() {
  local prefix=$1 packages
  echo "edgefold: installing the $name environment in $prefix"
  if command -v micromamba >/dev/null; then
    mapfile -t packages < <(grep -v '^#' "$lock")
    micromamba create --yes --quiet --prefix "$prefix" \
      --override-channels --channel conda-forge "${packages[@]}"
  else
    bash "$here/rattler.sh" install "$lock" "$prefix"
  fi
  if [[ -e $wheels ]]; then
    "$prefix/bin/python" -I -m pip install --quiet --no-user --no-deps \
      --only-binary :all: --root-user-action ignore --requirement "$wheels"
  fi
  # Clones share the environment, so its pip must install somewhere else.
  printf '[install]\nuser = true\n' >"$prefix/pip.conf"
}

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "edgefold: the build needs Linux x86_64, got $(uname -sm)" >&2
  exit 1
fi
pins=("$lock")
if [[ -e $wheels ]]; then pins+=("$wheels"); fi
digest=$(cat "${pins[@]}" | sha256sum)
cached "$name-${digest:0:12}" install_lock
