load("//tools/bazel:rules.bzl", "edgefold_cc_library", "edgefold_cc_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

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
        "platform.h",
        "problem.h",
        "reference.h",
    ],
    deps = [
        "//kernels",
        "@eigen",
        "@gtest",
    ],
)

edgefold_cc_library(
    name = "cpu_platform",
    srcs = ["cpu_platform.cc"],
    deps = [
        ":support",
        "//kernels/cpu:simd",
    ],
    alwayslink = True,
)

# The tests that every device must pass.
edgefold_cc_library(
    name = "kernel_suite",
    srcs = [
        "half_test.cc",
        "large_graph_test.cc",
        "op_table_test.cc",
        "padding_test.cc",
    ],
    deps = [
        ":support",
        "//kernels:topology",
    ],
    alwayslink = True,
)

edgefold_cc_library(
    name = "autograd_suite",
    srcs = [
        "derivatives_test.cc",
        "fold_test.cc",
        "gradient_cases_test.cc",
    ],
    deps = [
        ":support",
        "//autograd:eager",
        "//kernels:topology",
    ],
    alwayslink = True,
)

edgefold_cc_test(
    name = "kernels_test",
    size = "small",
    srcs = [
        "dlpack_test.cc",
        "graph_test.cc",
        "grouping_test.cc",
        "memory_test.cc",
        "simd_targets_test.cc",
    ],
    deps = [
        ":cpu_platform",
        ":kernel_suite",
        ":support",
        "//kernels",
        "//kernels:topology",
        "//kernels/cpu",
        "//kernels/cpu:simd",
        "@dlpack",
    ],
)

edgefold_cc_test(
    name = "threads_test",
    size = "small",
    srcs = [
        "sampling_test.cc",
        "threads_test.cc",
    ],
    deps = [
        ":cpu_platform",
        ":support",
        "//kernels:topology",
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
    srcs = ["tape_test.cc"],
    deps = [
        ":autograd_suite",
        ":cpu_platform",
        "//autograd:eager",
    ],
)

edgefold_cc_test(
    name = "panels_test",
    size = "medium",
    srcs = ["panels_test.cc"],
    deps = [
        ":cpu_platform",
        ":support",
        "//autograd:eager",
        "//kernels:topology",
    ],
)

edgefold_cc_test(
    name = "out_of_memory_test",
    size = "medium",
    srcs = ["out_of_memory_test.cc"],
    linkopts = ["-Wl,--wrap=aligned_alloc,--wrap=_Znwm"],
    deps = [
        ":cpu_platform",
        ":support",
        "//autograd:eager",
        "//kernels:topology",
    ],
)

edgefold_cc_test(
    name = "cgroups_test",
    size = "small",
    srcs = ["cgroups_test.cc"],
    deps = ["//kernels:system"],
)
