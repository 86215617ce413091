"""A repository for the headers of $EDGEFOLD_PYTHON, or else of python3."""

_BUILD = """\
cc_library(
    name = "python",
    hdrs = glob(["include/**/*.h", "multiarch/**/*.h"]),
    includes = ["include", "multiarch"],
    visibility = ["//visibility:public"],
)
"""

_QUERY = """\
import sysconfig
print(sysconfig.get_path("include"))
print(sysconfig.get_config_var("MULTIARCH") or "none")
"""

def _python_headers_impl(ctx):
    python = ctx.getenv("EDGEFOLD_PYTHON") or "python3"
    result = ctx.execute([python, "-I", "-c", _QUERY])
    if result.return_code:
        fail("@python: cannot run %s: %s" % (python, result.stderr))
    folder, multiarch = result.stdout.splitlines()
    include = ctx.path(folder)
    if not include.get_child("Python.h").exists:
        fail("@python: no Python.h in %s (Debian: python3-dev)" % include)
    ctx.symlink(include, "include")

    # Debian's pyconfig.h forwards to a folder that conda's GCC does not search.
    forwarded = multiarch + "/" + include.basename
    if include.dirname.get_child(forwarded).exists:
        ctx.symlink(include.dirname.get_child(forwarded), "multiarch/" + forwarded)
    ctx.file("BUILD", _BUILD)

python_headers = repository_rule(
    _python_headers_impl,
    environ = ["CONDA_PREFIX"],
    local = True,
)
