"""C++ rules with edgefold's compiler flags.

The flags are here, not in .bazelrc, so that they hold in dependent workspaces.
"""

_COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    # Results must not depend on where the compiler chooses to fuse a * b + c.
    "-ffp-contract=off",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
]

def edgefold_cc_library(name, copts = [], linkstatic = True, **kwargs):
    """A cc_library, static because its symbols are hidden."""
    native.cc_library(
        name = name,
        copts = _COPTS + copts,
        linkstatic = linkstatic,
        **kwargs
    )

def edgefold_cc_binary(name, copts = [], **kwargs):
    """A cc_binary."""
    native.cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def edgefold_cc_test(name, copts = [], deps = [], **kwargs):
    """A cc_test with GoogleTest, GoogleMock and their main()."""
    native.cc_test(
        name = name,
        copts = _COPTS + copts,
        deps = deps + ["@gtest"],
        **kwargs
    )

def pybind_extension(name, srcs = [], deps = [], copts = [], **kwargs):
    """The Python extension module `<name>.so`."""
    exports = Label("//tools/bazel:extension.lds")
    native.cc_binary(
        name = name + ".so",
        srcs = srcs,
        additional_linker_inputs = [exports],
        copts = _COPTS + copts,
        linkopts = ["-Wl,--version-script=$(location %s)" % exports],
        linkshared = True,
        deps = deps + ["@pybind11"] + select({
            Label("//tools/wheel:for_wheel"): [Label("//tools/wheel:highway_targets")],
            "//conditions:default": [],
        }),
        **kwargs
    )
