workspace(name = "edgefold")

load("//tools/bazel:deps.bzl", "edgefold_deps")

edgefold_deps(offline = True)
