"""edgefold's external dependencies."""

load(":cuda_toolkit.bzl", "cuda_toolkit")
load(":installed_library.bzl", "installed_library")
load(":python_headers.bzl", "python_headers")
load(":stand_ins.bzl", "STAND_INS", "stand_in")

def _declare(rule, name, **kwargs):
    if not native.existing_rule(name):
        rule(name = name, **kwargs)

# buildifier: disable=unnamed-macro
def edgefold_deps(offline = False):
    """Declares each repository that the workspace has not declared itself.

    A repository is looked for only when a target needs it.

    Args:
      offline: Whether to keep Bazel from downloading rules_cc, rules_python and
        bazel_skylib, in a workspace that uses none of them.
    """
    for name in STAND_INS if offline else []:
        _declare(stand_in, name)
    _declare(cuda_toolkit, "cuda_toolkit")
    _declare(installed_library, "dlpack", headers = ["dlpack"])
    _declare(
        installed_library,
        "eigen",
        headers = ["Eigen", "unsupported"],
        include_dir = "include/eigen3",
        linkopts = ["-pthread"],
    )
    _declare(
        installed_library,
        "gtest",
        headers = ["gtest", "gmock"],
        libraries = ["gmock_main", "gmock", "gtest"],
    )
    _declare(
        installed_library,
        "highway",
        defines = ["HWY_SHARED_DEFINE"],
        headers = ["hwy"],
        libraries = ["hwy"],
    )
    _declare(
        installed_library,
        "metis",
        headers = ["metis.h"],
        libraries = ["metis"],
    )

    # Only the headers: the library is loaded at run time.
    _declare(
        installed_library,
        "openmpi",
        defines = ["OMPI_SKIP_MPICXX"],
        headers = ["mpi.h", "mpi_portable_platform.h"],
        programs = ["mpirun"],
    )
    _declare(
        installed_library,
        "pybind11",
        headers = ["pybind11"],
        deps = ["@python"],
    )
    _declare(
        installed_library,
        "xla_ffi",
        headers = ["xla/ffi"],
        include_dir = "lib/python3.12/site-packages/jaxlib/include",
    )
    _declare(python_headers, "python")
