load("//tools/bazel:nvcc.bzl", "HAS_CUDA")
load("//tools/bazel:rules.bzl", "edgefold_cc_binary", "edgefold_cc_library", "edgefold_cc_test", "pybind_extension")
load(":sanitizers.bzl", "EMULATED_COPTS")

package(default_testonly = True)

# The real kernels and launch code, compiled for the emulator.
edgefold_cc_library(
    name = "emulated_cuda",
    srcs = ["//kernels/cuda:sources"],
    copts = EMULATED_COPTS,
    deps = [
        "//kernels/cuda:headers",
        "//tests/cuda/emulator",
    ],
    alwayslink = True,
)

edgefold_cc_library(
    name = "emulated_platform",
    srcs = ["emulated_platform.cc"],
    deps = [
        ":emulated_cuda",
        "//tests/cpp:support",
    ],
    alwayslink = True,
)

# The CPU's own tests of every op and gradient.
[
    edgefold_cc_test(
        name = suite + "_test",
        size = "large",
        shard_count = 12,
        deps = [
            ":emulated_platform",
            "//tests/cpp:%s_suite" % suite,
        ],
    )
    for suite in [
        "autograd",
        "kernel",
    ]
]

# edgefold._core, with the emulator for its GPU.
pybind_extension(
    name = "_core",
    deps = [
        ":emulated_cuda",
        "//bindings",
    ],
)

edgefold_cc_test(
    name = "emulator_test",
    size = "small",
    srcs = ["emulator_test.cc"],
    copts = EMULATED_COPTS,
    deps = ["//tests/cuda/emulator"],
)

edgefold_cc_test(
    name = "device_test",
    size = "large",
    srcs = [
        "attention_test.cc",
        "graph_test.cc",
        "memory_test.cc",
        "runtime_test.cc",
    ],
    deps = [
        ":emulated_platform",
        "//autograd:eager",
        "//autograd:functions",
    ],
)

edgefold_cc_test(
    name = "ranks_test",
    size = "small",
    srcs = ["ranks_test.cc"],
    deps = [
        ":emulated_platform",
        "//autograd/mpi:eager",
        "//autograd/mpi:gradient_reducer",
        "//kernels/mpi",
    ],
)

sh_test(
    name = "ranks_test_on_2",
    size = "small",
    srcs = ["//tests/mpi:mpirun.sh"],
    args = [
        "$(rootpath @openmpi//:mpirun)",
        "2",
        "$(rootpath :ranks_test)",
    ],
    data = [
        ":ranks_test",
        "@openmpi//:mpirun",
    ],
    # Open MPI does not free all that it allocates.
    env = {"ASAN_OPTIONS": "detect_leaks=0"},
)

# These two are for the Python tests here.
edgefold_cc_binary(
    name = "count_slots",
    srcs = ["count_slots.cc"],
    copts = EMULATED_COPTS,
    deps = [
        ":emulated_cuda",
        "//kernels",
    ],
)

edgefold_cc_binary(
    name = "compile_with_nvrtc",
    srcs = ["compile_with_nvrtc.cc"],
    # Without a toolkit, the emulator's stand-in says that there is no NVRTC.
    deps = ["//kernels/cuda:nvrtc" if HAS_CUDA else "//tests/cuda/emulator"],
)

[sh_test(
    name = "registers_test",
    size = "small",
    srcs = ["registers_test.sh"],
    args = ["$(rootpaths //kernels/cuda:reports)"],
    data = ["//kernels/cuda:reports"],
) for _ in range(1 if HAS_CUDA else 0)]
