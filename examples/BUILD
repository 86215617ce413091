# Tests, so that the examples keep working. `bazel run` runs them too.
[
    cc_test(
        name = name,
        size = "small",
        srcs = [name + ".cc"],
        deps = [
            "//autograd:eager",
            "//kernels",
            "//kernels:eigen",
        ],
    )
    for name in [
        "train",
        "weighted_sum",
    ]
]
