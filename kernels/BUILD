load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = [":internal_users"])

package_group(
    name = "internal_users",
    packages = [
        "//autograd/...",
        "//bindings/...",
        "//kernels/...",
        "//tests/...",
    ],
)

# Generated GPU kernels include these.
exports_files(
    [
        "attention/dropout.h",
        "message/arithmetic.h",
        "runtime/split_mix.h",
    ],
    visibility = ["//kernels/cuda:__pkg__"],
)

# Fold, BinaryReduce and CopyReduce, with the graphs and arrays that they take.
edgefold_cc_library(
    name = "kernels",
    hdrs = [
        "array.h",
        "context.h",
        "device.h",
        "dtype.h",
        "errors.h",
        "fold.h",
        "graph.h",
        "ops.h",
        "reduce.h",
        "sampling.h",
        "tensor.h",
    ],
    visibility = ["//visibility:public"],
    deps = [":launch"],
)

# Eigen matrices as features, and Eigen sparse matrices as graphs.
edgefold_cc_library(
    name = "eigen",
    hdrs = ["eigen.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":kernels",
        "@eigen",
    ],
)

# The targets below are private. Each depends only on those that follow it.
edgefold_cc_library(
    name = "launch",
    srcs = [
        "fold.cc",
        "reduce.cc",
    ] + glob(["launch/*.cc"]),
    hdrs = [
        "fold.h",
        "reduce.h",
    ] + glob(["launch/*.h"]),
    deps = [
        "//kernels/cpu",
        "//kernels/cpu/attention",
        "//kernels/cpu/fold",
    ],
)

# What the kernels compute, on whichever device.
edgefold_cc_library(
    name = "message",
    srcs = glob([
        "attention/*.cc",
        "message/*.cc",
    ]),
    hdrs = ["launch/device_kernels.h"] + glob([
        "attention/*.h",
        "message/*.h",
    ]),
    deps = [":topology"],
)

edgefold_cc_library(
    name = "topology",
    srcs = [
        "graph.cc",
        "ops.cc",
        "sampling.cc",
    ] + glob(["topology/*.cc"]),
    hdrs = [
        "graph.h",
        "ops.h",
        "sampling.h",
    ] + glob(["topology/*.h"]),
    # Highway includes this source again for every target.
    textual_hdrs = ["topology/sorting_network.cc"],
    deps = [
        ":runtime",
        "@highway",
    ],
)

edgefold_cc_library(
    name = "runtime",
    srcs = [
        "array.cc",
        "context.cc",
        "device.cc",
        "dtype.cc",
        "tensor.cc",
    ] + glob([
        "layout/*.cc",
        "runtime/*.cc",
    ]),
    hdrs = [
        "array.h",
        "context.h",
        "device.h",
        "dtype.h",
        "errors.h",
        "tensor.h",
    ] + glob([
        "layout/*.h",
        "runtime/*.h",
    ]),
    implementation_deps = [":system"],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        "@dlpack",
        "@eigen",
        "@highway",
    ],
)

# Limits, pages and signals. The kernels do not see these headers.
edgefold_cc_library(
    name = "system",
    srcs = ["runtime/fork_safe_mutex.h"] + glob(["system/*.cc"]),
    hdrs = glob(["system/*.h"]),
)

# Those of this package, which leaves out the kernels of each device, and MPI.
filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
)
