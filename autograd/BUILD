load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = [
    "//autograd:__subpackages__",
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
        "attention_function.cc",
        "composed_function.cc",
        "composed_function.h",
        "composing.cc",
        "composing.h",
        "dense_sum.cc",
        "function.cc",
        "other_messages_function.cc",
        "other_messages_function.h",
        "program.cc",
        "program.h",
        "reduce_function.cc",
        "softmax_function.cc",
        "unfused_attention.cc",
        "unfused_attention.h",
    ],
    hdrs = [
        "attention_function.h",
        "dense_sum.h",
        "function.h",
        "reduce_function.h",
        "softmax_function.h",
    ],
    deps = [
        "//kernels",
        "//kernels:launch",
    ],
)
