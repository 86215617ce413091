load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//bindings:__subpackages__"])

# Averages a model's gradients over ranks.
edgefold_cc_library(
    name = "gradient_reducer",
    srcs = [
        "buckets.cc",
        "buckets.h",
        "gradient_reducer.cc",
    ],
    hdrs = ["gradient_reducer.h"],
    # At -O2, GCC leaves a loop of unknown length scalar.
    copts = ["-O3"],
    visibility = ["//visibility:public"],
    deps = [
        "//kernels/mpi",
        "//kernels/mpi:transport",
    ],
)

# Allreduce and the exchange of boundary rows, for //autograd:eager.
edgefold_cc_library(
    name = "eager",
    srcs = ["eager.cc"],
    hdrs = ["eager.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":functions",
        "//autograd:eager",
    ],
)

edgefold_cc_library(
    name = "functions",
    srcs = [
        "functions.cc",
        "name.h",
        "overlapped_function.cc",
        "pinned_function.cc",
    ],
    hdrs = [
        "functions.h",
        "overlapped_function.h",
        "pinned_function.h",
    ],
    deps = [
        "//autograd:functions",
        "//kernels/mpi:operations",
        "//kernels/mpi:transport",
    ],
)
