load("//tools/bazel:rules.bzl", "edgefold_cc_library", "edgefold_cc_test")

package(default_testonly = True)

# The naive reference, and the inputs and comparisons that the tests share.
edgefold_cc_library(
    name = "support",
    srcs = [
        "check.cc",
        "dense.cc",
        "problem.cc",
        "reference.cc",
    ],
    hdrs = [
        "check.h",
        "dense.h",
        "problem.h",
        "reference.h",
    ],
    deps = [
        "//kernels",
        "//kernels/cpu:simd",
        "@eigen",
        "@gtest",
    ],
)

edgefold_cc_test(
    name = "kernels_test",
    size = "small",
    srcs = [
        "dlpack_test.cc",
        "graph_test.cc",
        "half_test.cc",
        "large_graph_test.cc",
        "memory_test.cc",
        "op_table_test.cc",
        "threads_test.cc",
    ],
    deps = [
        ":support",
        "//kernels",
        "//kernels:graph",
        "//kernels/cpu",
        "@dlpack",
    ],
)

edgefold_cc_test(
    name = "eigen_test",
    size = "small",
    srcs = ["eigen_test.cc"],
    deps = [
        "//kernels:eigen",
        "//kernels/cpu",
    ],
)

edgefold_cc_test(
    name = "autograd_test",
    size = "small",
    srcs = [
        "derivatives_test.cc",
        "gradient_cases_test.cc",
    ],
    deps = [
        ":support",
        "//autograd:eager",
        "//kernels:graph",
    ],
)
