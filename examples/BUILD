# A test, so that the example keeps working. `bazel run` runs it too.
cc_test(
    name = "weighted_sum",
    size = "small",
    srcs = ["weighted_sum.cc"],
    deps = [
        "//autograd:eager",
        "//kernels",
        "//kernels:eigen",
    ],
)
