load("//tools/bazel:rules.bzl", "edgefold_cc_library", "pybind_extension")

edgefold_cc_library(
    name = "thread_exit",
    srcs = ["thread_exit.cc"],
    hdrs = ["thread_exit.h"],
    copts = ["-fno-exceptions"],
)

edgefold_cc_library(
    name = "bindings",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "compiled/*",
        ],
        exclude = ["thread_exit.*"],
    ),
    visibility = ["//tests/cuda:__pkg__"],
    deps = [
        ":thread_exit",
        "//autograd:functions",
        "//autograd/mpi:functions",
        "//autograd/mpi:gradient_reducer",
        "//kernels",
        "//kernels:system",
        "//kernels/cpu",
        "//kernels/cpu:simd",
        "//kernels/mpi",
        "//kernels/mpi:transport",
        "@pybind11",
        "@xla_ffi",
    ],
    alwayslink = True,
)

# edgefold._core. The package around it is in python/.
pybind_extension(
    name = "_core",
    deps = [
        ":bindings",
        "//kernels/cuda",
    ],
)
