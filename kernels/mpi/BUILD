load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

# The files of :operations. Every other file here belongs to :transport.
OPERATION_SRCS = [
    "collectives.cc",
    "halo.cc",
    "local_part.cc",
    "local_part.h",
    "overlapped_sum.cc",
    "owners.cc",
    "owners.h",
    "partition.cc",
    "rows.h",
]

OPERATION_HDRS = [
    "collectives.h",
    "halo.h",
    "overlapped_sum.h",
    "partition.h",
]

# Collectives and partitioned graphs. Open MPI is loaded at run time.
edgefold_cc_library(
    name = "mpi",
    hdrs = [
        "collectives.h",
        "communicator.h",
        "partition.h",
    ],
    visibility = ["//visibility:public"],
    deps = [":operations"],
)

edgefold_cc_library(
    name = "operations",
    srcs = OPERATION_SRCS,
    hdrs = OPERATION_HDRS,
    deps = [
        ":transport",
        "//kernels",
        "//kernels:launch",
        "@metis",
    ],
)

# Communicators, agreement among ranks, and the moving of host memory.
edgefold_cc_library(
    name = "transport",
    srcs = glob(
        ["*.cc"],
        exclude = OPERATION_SRCS,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = OPERATION_SRCS + OPERATION_HDRS,
    ),
    # At -O2, GCC leaves a loop of unknown length scalar.
    copts = ["-O3"],
    linkopts = ["-ldl"],
    deps = [
        "//kernels:topology",
        "@openmpi",
    ],
)
