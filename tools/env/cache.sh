# Sourced. The cache of installed tools that all of a user's clones share.

# Usage: cached NAME FILL
# Prints the path of the folder NAME, calling `FILL path` if it is not complete.
# Environments cannot be renamed into place, so a marker is written last.
cached() {
  local cache=${EDGEFOLD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/edgefold}
  local folder
  folder=$(realpath -m "$cache/$1")
  if [[ ! -e $folder/.complete ]]; then
    mkdir -p "$cache"
    (
      if ! flock --nonblock 9; then
        echo "edgefold: waiting for another set-up of $folder"
        flock 9
      fi
      if [[ ! -e $folder/.complete ]]; then
        rm -rf "$folder"
        "$2" "$folder"
        touch "$folder/.complete"
      fi
    ) 9>"$folder.flock" >&2 </dev/null
  fi
  echo "$folder"
}
