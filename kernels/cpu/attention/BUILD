load("//tools/bazel:rules.bzl", "edgefold_cc_library")

# Softmax and the fused attentions, as steps over a task's edges.
edgefold_cc_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = [
        "-fomit-frame-pointer",
        # For the plain loops over nodes.
        "-ftree-vectorize",
    ],
    # Highway includes its source again for every target.
    textual_hdrs = ["loops.cc"],
    visibility = ["//kernels:internal_users"],
    deps = [
        "//kernels:message",
        "//kernels/cpu",
        "//kernels/cpu:simd",
        "@highway",
    ],
)
