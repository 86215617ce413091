load("//tools/bazel:rules.bzl", "pybind_extension")

# edgefold._core. The package around it is in python/.
pybind_extension(
    name = "_core",
    srcs = [
        "arrays.cc",
        "arrays.h",
        "attention.cc",
        "attention.h",
        "compiled_calls.cc",
        "compiled_calls.h",
        "derived_graphs.cc",
        "derived_graphs.h",
        "functions.cc",
        "functions.h",
        "graphs.cc",
        "graphs.h",
        "module.cc",
        "xla.cc",
        "xla.h",
    ],
    deps = [
        "//autograd:functions",
        "//kernels",
        "//kernels/cpu",
        "//kernels/cpu:simd",
        "@xla_ffi",
    ],
)
