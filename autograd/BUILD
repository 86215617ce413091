load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = [
    "//bindings:__subpackages__",
    "//tests:__subpackages__",
])

# The kernels, differentiable to any order with no framework.
edgefold_cc_library(
    name = "eager",
    srcs = [
        "eager.cc",
        "eager_backend.cc",
        "eager_backend.h",
    ],
    hdrs = ["eager.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":functions",
        "//kernels",
    ],
)

# Function, Backend, and each op's derivative rules.
edgefold_cc_library(
    name = "functions",
    srcs = [
        "function.cc",
        "other_messages_function.cc",
        "other_messages_function.h",
        "reduce_function.cc",
    ],
    hdrs = [
        "function.h",
        "reduce_function.h",
    ],
    deps = ["//kernels"],
)
