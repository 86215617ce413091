load("//tests/cuda:sanitizers.bzl", "EMULATED_COPTS", "EMULATED_LINKOPTS")
load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(
    default_testonly = True,
    default_visibility = ["//tests/cuda:__pkg__"],
)

# The switch between threads, which is too hot to instrument.
edgefold_cc_library(
    name = "threads",
    srcs = [
        "fiber.cc",
        "fiber.h",
        "threads.cc",
    ],
    hdrs = [
        "control.h",
        "faults.h",
        "memory.h",
        "threads.h",
    ] + glob(["include/**"]),
    includes = ["include"],
)

# CUDA, CUB, cuSPARSE and NVRTC, on the CPU.
edgefold_cc_library(
    name = "emulator",
    srcs = [
        "cusparse.cc",
        "memory.cc",
        "nvrtc.cc",
        "running_thread.h",
        "runtime.cc",
    ],
    copts = EMULATED_COPTS,
    linkopts = EMULATED_LINKOPTS,
    deps = [
        ":threads",
        "//kernels/cuda:headers",
    ],
)
