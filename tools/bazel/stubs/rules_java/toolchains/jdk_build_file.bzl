"""Stand-in: Bazel loads this in every workspace, and edgefold has no Java."""

JDK_BUILD_TEMPLATE = ""
