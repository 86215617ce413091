load("//tools/bazel:rules.bzl", "edgefold_cc_library", "pybind_extension")

# Defines ReleaseDigest (compiled/op_name.h). It covers all that decides what a
# program for a GPU holds, so two builds of one release agree.
genrule(
    name = "release_digest",
    srcs = glob(["compiled/*"]) + [
        "//autograd:rule_sources",
        "//kernels:sources",
        "//kernels/cuda:all_sources",
    ],
    outs = ["release_digest.cc"],
    cmd = """
        digest=$$(printf '%s\\n' $(SRCS) | LC_ALL=C sort | xargs cat | sha256sum)
        cat >$@ <<END
#include "bindings/compiled/op_name.h"
std::string_view edgefold::bindings::ReleaseDigest() { return "$${digest::16}"; }
END""",
)

edgefold_cc_library(
    name = "thread_exit",
    srcs = ["thread_exit.cc"],
    hdrs = ["thread_exit.h"],
    copts = ["-fno-exceptions"],
)

edgefold_cc_library(
    name = "bindings",
    srcs = [":release_digest"] + glob(
        [
            "*.cc",
            "*.h",
            "compiled/*",
        ],
        exclude = ["thread_exit.*"],
    ),
    visibility = ["//tests/cuda:__pkg__"],
    deps = [
        ":thread_exit",
        "//autograd:functions",
        "//autograd/mpi:functions",
        "//autograd/mpi:gradient_reducer",
        "//kernels",
        "//kernels:system",
        "//kernels/cpu",
        "//kernels/cpu:simd",
        "//kernels/mpi",
        "//kernels/mpi:transport",
        "@pybind11",
        "@xla_ffi",
    ],
    alwayslink = True,
)

# edgefold._core. The package around it is in python/.
pybind_extension(
    name = "_core",
    deps = [
        ":bindings",
        "//kernels/cuda",
    ],
)
