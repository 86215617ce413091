"""Stand-in: Bazel calls this in every workspace, and edgefold has no Java."""

def local_java_repository(**_kwargs):
    pass
