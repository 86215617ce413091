"""Stand-in: Bazel calls these in every workspace, and edgefold has no Java."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
