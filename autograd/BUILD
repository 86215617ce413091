load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = [
    "//autograd:__subpackages__",
    "//bindings:__subpackages__",
    "//tests:__subpackages__",
])

# The kernels, differentiable to any order with no framework.
edgefold_cc_library(
    name = "eager",
    srcs = ["eager_backend.h"] + glob(["eager*.cc"]),
    hdrs = [
        "eager.h",
        "eager_fold.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":functions",
        "//kernels",
    ],
)

# Function, Backend, and each op's derivative rules.
edgefold_cc_library(
    name = "functions",
    srcs = ["function.cc"] + glob(["rules/*.cc"]),
    hdrs = ["function.h"] + glob(["rules/*.h"]),
    deps = [
        "//kernels",
        "//kernels:launch",
    ],
)

filegroup(
    name = "rule_sources",
    srcs = glob(["rules/*"]),
)
