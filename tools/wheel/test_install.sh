#!/usr/bin/env bash
# Usage: test_install.sh [PYTEST ARGUMENTS...]
# Installs HEAD from its git URL as a user would, then runs the Python tests on
# that install with the oldest supported Python, NumPy and PyTorch.
set -euo pipefail
root=$(readlink -f "$(dirname "$0")/../..")

oldest=$(bash "$root/tools/env/create.sh" oldest)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CONDA_PREFIX PYTHONPATH PYTHONUSERBASE
export PYTHONNOUSERSITE=1

# No Bazel or conda on PATH, and nothing in the virtual environment.
"$oldest/bin/python" -m venv venv
export PATH=$scratch/venv/bin:/usr/bin:/bin
pip install "git+file://$root"
extension=$(python -c 'import edgefold._core as core; print(core.__file__)')
edgefold-bench --help >/dev/null

libraries=$(ldd "$extension" 2>&1)
if grep -E 'not found|=> /' <<<"$libraries" |
  grep -vE "=> (/usr)?/lib(64)?/|=> $scratch/venv/"; then
  echo "test-install: the extension needs the libraries above," \
    "which are neither the system's nor the wheel's" >&2
  exit 1
fi

# From here on, NumPy, PyTorch and pytest are those of the oldest environment.
pip uninstall --quiet --yes numpy
"$oldest/bin/python" -m venv --system-site-packages --without-pip venv
git clone --quiet "$root" checkout
cd checkout
python -c 'import platform, numpy, torch
print("Python", platform.python_version(), "NumPy", numpy.__version__,
      "PyTorch", torch.__version__)'
python -m pytest tests/python "$@"
