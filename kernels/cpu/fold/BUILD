load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

_LOOPS = glob(["kernels_*.cc"])

# Interprets a pass, on a context's threads.
edgefold_cc_library(
    name = "fold",
    srcs = glob(
        ["*.cc"],
        exclude = _LOOPS,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["*-inl.h"],
    ),
    deps = [
        ":loops",
        "//kernels:message",
        "//kernels/cpu",
        "@eigen",
    ],
)

# The instructions' loops, compiled once for each wide type and SIMD target.
edgefold_cc_library(
    name = "loops",
    srcs = _LOOPS,
    hdrs = ["block.h"],
    # The inner loops need every register.
    copts = ["-fomit-frame-pointer"],
    # Highway includes each source again for every target.
    textual_hdrs = glob(["*-inl.h"]) + _LOOPS,
    deps = [
        "//kernels:message",
        "//kernels/cpu:simd",
        "@highway",
    ],
)
