# It passes by compiling and linking.
cc_test(
    name = "public_api",
    size = "small",
    srcs = ["public_api.cc"],
    # Which keeps the function that nothing calls.
    linkopts = ["-Wl,--no-gc-sections"],
    deps = [
        "//autograd:eager",
        "//autograd/mpi:eager",
        "//autograd/mpi:gradient_reducer",
        "//kernels",
        "//kernels:eigen",
        "//kernels/cuda",
        "//kernels/mpi",
    ],
)
