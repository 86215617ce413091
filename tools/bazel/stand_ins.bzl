"""Stand-ins for the rule sets that Bazel 7 would download in every workspace."""

def _aliases(rules):
    return "".join(["%s = native.%s\n" % (name, name) for name in rules])

_FILES = {
    "rules_cc": {
        "cc/BUILD": "",
        "cc/defs.bzl": _aliases(["cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"]),
    },
    # Bazel's Java toolchains load these, whether or not there is any Java.
    "bazel_skylib": {
        "BUILD": "",
        "bzl_library.bzl": "def bzl_library(**kwargs): pass\n",
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _aliases(["py_binary", "py_library", "py_test"]),
    },
}

STAND_INS = _FILES.keys()

def _stand_in_impl(ctx):
    for path, text in _FILES[ctx.name].items():
        ctx.file(path, text)

stand_in = repository_rule(_stand_in_impl)
