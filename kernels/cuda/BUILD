load("//tools/bazel:nvcc.bzl", "HAS_CUDA", "nvcc_objects")
load("//tools/bazel:rules.bzl", "edgefold_cc_library")

package(default_visibility = ["//kernels:internal_users"])

_KERNELS = glob(["**/*.cu.cc"])

# These load NVIDIA's libraries, for which the emulator has stand-ins.
_LOADERS = [
    "cusparse/library.cc",
    "nvrtc/compiler.cc",
]

_HOST = glob(
    ["**/*.cc"],
    exclude = _KERNELS + _LOADERS,
)

# All that a generated kernel includes. The library holds their text for NVRTC.
filegroup(
    name = "device_headers",
    srcs = [
        "device/block.h",
        "device/dropout.h",
        "device/long_rows.h",
        "device/pack.h",
        "device/team.h",
        "device/team_layout.h",
        "device/views.h",
        "device/walk_rows.h",
        "fold/generated/call.h",
        "fold/generated/kernel.h",
        "fold/generated/lanes.h",
        "fold/generated/sinks.h",
        "fold/math.h",
        "fold/row_finder.h",
        "nvrtc/prelude.h",
        "//kernels:attention/dropout.h",
        "//kernels:message/arithmetic.h",
        "//kernels:runtime/split_mix.h",
    ],
)

genrule(
    name = "embed_headers",
    srcs = [":device_headers"],
    outs = ["embedded_headers.cc"],
    cmd = "bash $(location nvrtc/embed_headers.sh) $(SRCS) >$@",
    tools = ["nvrtc/embed_headers.sh"],
)

edgefold_cc_library(
    name = "nvrtc",
    srcs = [
        "nvrtc/compiler.cc",
        ":embed_headers",
    ] if HAS_CUDA else [],
    deps = [
        ":headers",
        "@cuda_toolkit//:runtime",
    ],
)

# What the tests compile again, against their emulator.
filegroup(
    name = "sources",
    srcs = _HOST + _KERNELS,
)

edgefold_cc_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    deps = ["//kernels:message"],
)

nvcc_objects(
    name = "objects",
    srcs = _KERNELS if HAS_CUDA else [],
    deps = [":headers"],
)

filegroup(
    name = "reports",
    srcs = [":objects"],
    output_group = "reports",
)

# Depend on it, beside //kernels, to put graphs and arrays on a GPU. Without a
# toolkit it is empty, and asking for a GPU throws.
edgefold_cc_library(
    name = "cuda",
    srcs = _HOST + [
        "cusparse/library.cc",
        ":objects",
    ] if HAS_CUDA else [],
    implementation_deps = [
        ":headers",
        ":nvrtc",
        "@cuda_toolkit//:runtime",
    ],
    visibility = ["//visibility:public"],
    # It registers itself.
    alwayslink = True,
)

filegroup(
    name = "all_sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
)
