load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

# Turns a chain into tasks, and runs them on a context's threads.
edgefold_cc_library(
    name = "cpu",
    srcs = glob([
        "*.cc",
        "reduce/*.cc",
    ]),
    hdrs = glob([
        "*.h",
        "reduce/*.h",
    ]),
    deps = [
        ":simd",
        "//kernels:message",
        "@eigen",
        "@highway",
    ],
)

# The inner loops, compiled once for each element type and SIMD target.
edgefold_cc_library(
    name = "simd",
    srcs = glob(["simd/*.cc"]),
    hdrs = glob(
        ["simd/*.h"],
        exclude = ["simd/*-inl.h"],
    ),
    # The inner loops need every register.
    copts = ["-fomit-frame-pointer"],
    # Highway includes each source again for every target.
    textual_hdrs = glob([
        "simd/*-inl.h",
        "simd/kernels_*.cc",
    ]),
    deps = [
        "//kernels:message",
        "@highway",
    ],
)
