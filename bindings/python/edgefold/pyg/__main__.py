"""`python -m edgefold.pyg`: enables edgefold, and then runs a script as Python would."""

import argparse
import os
import runpy
import sys

from . import enable


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m edgefold.pyg",
        description="Run a PyTorch Geometric script with its layers on edgefold.",
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="SCRIPT names a module"
    )
    # One remainder, since a separate positional would swallow a "--" after the script.
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS...]")
    options = parser.parse_args()
    if not options.command:
        parser.error("name the script to run")
    script = options.command[0]
    if not options.is_module and not os.path.exists(script):
        parser.error(f"can't open {script!r}: there is no such file")

    enable()
    sys.argv = options.command
    if options.is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # Python put the current folder first, for -m.
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
