load("//tools/bazel:nvcc.bzl", "HAS_CUDA", "nvcc_objects")
load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

_KERNELS = glob(["**/*.cu.cc"])

_HOST = glob(
    ["**/*.cc"],
    exclude = _KERNELS + ["cusparse/library.cc"],
)

# What the tests compile again, against their emulator.
filegroup(
    name = "sources",
    srcs = _HOST + _KERNELS,
)

edgefold_cc_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    deps = ["//kernels:message"],
)

nvcc_objects(
    name = "objects",
    srcs = _KERNELS if HAS_CUDA else [],
    deps = [":headers"],
)

filegroup(
    name = "reports",
    srcs = [":objects"],
    output_group = "reports",
)

# Depend on it, beside //kernels, to put graphs and arrays on a GPU. Without a
# toolkit it is empty, and asking for a GPU throws.
edgefold_cc_library(
    name = "cuda",
    srcs = _HOST + [
        "cusparse/library.cc",
        ":objects",
    ] if HAS_CUDA else [],
    implementation_deps = [
        ":headers",
        "@cuda_toolkit//:runtime",
    ],
    visibility = ["//visibility:public"],
    # It registers itself.
    alwayslink = True,
)

filegroup(
    name = "all_sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
)
