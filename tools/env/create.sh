#!/usr/bin/env bash
# Usage: create.sh NAME
# Installs NAME.lock unless that is already done, and prints its prefix.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
source "$here/cache.sh"

name=$1
lock=$here/$name.lock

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
  # Clones share the environment, so its pip must install somewhere else.
  printf '[install]\nuser = true\n' >"$prefix/pip.conf"
}

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "edgefold: the build needs Linux x86_64, got $(uname -sm)" >&2
  exit 1
fi
digest=$(sha256sum <"$lock")
cached "$name-${digest:0:12}" install_lock
