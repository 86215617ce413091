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

# BinaryReduce and CopyReduce, with the graphs and arrays that they take.
edgefold_cc_library(
    name = "kernels",
    hdrs = [
        "array.h",
        "context.h",
        "device.h",
        "dtype.h",
        "errors.h",
        "graph.h",
        "ops.h",
        "reduce.h",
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

# Checks a call's arguments, and runs it on its device.
edgefold_cc_library(
    name = "launch",
    srcs = [
        "attention.cc",
        "launch.cc",
        "reduce.cc",
    ],
    hdrs = [
        "attention.h",
        "launch.h",
        "reduce.h",
    ],
    deps = [
        ":formula",
        "//kernels/cpu",
        "//kernels/cpu/attention",
    ],
)

edgefold_cc_library(
    name = "formula",
    srcs = [
        "array_spec.cc",
        "attention_spec.cc",
        "formula.cc",
        "maps.cc",
    ],
    hdrs = [
        "array_spec.h",
        "attention_spec.h",
        "dropout.h",
        "formula.h",
        "maps.h",
    ],
    deps = [":graph"],
)

edgefold_cc_library(
    name = "graph",
    srcs = [
        "csr.cc",
        "gpu_image.cc",
        "graph.cc",
        "graph_directory.cc",
        "graph_image.cc",
        "grouping.cc",
        "indices.cc",
        "ops.cc",
        "panels.cc",
        "relabel.cc",
        "row_sorter.cc",
        "row_sorter.h",
        "topology.cc",
    ],
    hdrs = [
        "arithmetic.h",
        "csr.h",
        "gpu_image.h",
        "graph.h",
        "graph_directory.h",
        "graph_image.h",
        "grouping.h",
        "indices.h",
        "lazy.h",
        "ops.h",
        "panels.h",
        "relabel.h",
        "topology.h",
    ],
    deps = [":tensor"],
)

edgefold_cc_library(
    name = "tensor",
    srcs = [
        "array.cc",
        "broadcast.cc",
        "device.cc",
        "dtype.cc",
        "gpu.cc",
        "shared_memory.cc",
        "strided.cc",
        "tensor.cc",
    ],
    hdrs = [
        "array.h",
        "axis.h",
        "broadcast.h",
        "device.h",
        "dtype.h",
        "element_types.h",
        "gpu.h",
        "shared_memory.h",
        "strided.h",
        "tensor.h",
    ],
    deps = [
        ":runtime",
        "@dlpack",
        "@highway",
    ],
)

edgefold_cc_library(
    name = "runtime",
    srcs = [
        "context.cc",
        "cpu_share.cc",
        "memory.cc",
        "threads.cc",
    ],
    hdrs = [
        "context.h",
        "cpu_share.h",
        "errors.h",
        "fork_safe_mutex.h",
        "memory.h",
        "out_of_memory.h",
        "threads.h",
    ],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = ["@eigen"],
)
