load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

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
    srcs = [
        "collectives.cc",
        "halo.cc",
        "local_part.cc",
        "local_part.h",
        "overlapped_sum.cc",
        "owners.cc",
        "owners.h",
        "partition.cc",
        "rows.h",
    ],
    hdrs = [
        "collectives.h",
        "halo.h",
        "overlapped_sum.h",
        "partition.h",
    ],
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
    srcs = [
        "channel.cc",
        "collective.cc",
        "combine.cc",
        "communicator.cc",
        "host_staging.cc",
        "job.cc",
        "library.cc",
        "reduction.cc",
        "transfers.cc",
        "waiting.h",
    ],
    hdrs = [
        "channel.h",
        "collective.h",
        "combine.h",
        "communicator.h",
        "host_staging.h",
        "job.h",
        "library.h",
        "reduction.h",
        "transfers.h",
    ],
    # At -O2, GCC leaves a loop of unknown length scalar.
    copts = ["-O3"],
    linkopts = ["-ldl"],
    deps = [
        "//kernels:topology",
        "@openmpi",
    ],
)
