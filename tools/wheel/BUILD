load("//tools/bazel:rules.bzl", "edgefold_cc_library")

# Set by --config=wheel.
config_setting(
    name = "for_wheel",
    define_values = {"edgefold_wheel": "true"},
    visibility = ["//:__subpackages__"],
)

edgefold_cc_library(
    name = "highway_targets",
    srcs = ["highway_targets.cc"],
    visibility = ["//bindings:__pkg__"],
    deps = ["@highway"],
    alwayslink = True,
)
