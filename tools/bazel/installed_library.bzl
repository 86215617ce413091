"""A repository for a C++ library that is installed in a conda environment."""

# `includes` makes these system headers, which our warnings do not apply to.
_BUILD = """\
exports_files({programs})

cc_library(
    name = {name},
    hdrs = glob(["include/**"]),
    defines = {defines},
    includes = ["include"],
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
    deps = {deps},
)
"""

def _prefix(ctx):
    """The environment that ./dev or pip is in; else the locked libraries, fetched once."""
    if ctx.getenv("EDGEFOLD_PREFIX"):
        return ctx.getenv("EDGEFOLD_PREFIX")
    tools = ctx.path(Label("//:WORKSPACE")).dirname.get_child("tools/env")
    ctx.watch(tools.get_child("build.lock"))
    result = ctx.execute(["bash", tools.get_child("create.sh"), "build"], timeout = 3600)
    if result.return_code:
        fail("@%s: cannot install edgefold's libraries:\n%s" % (ctx.name, result.stderr))
    return result.stdout.strip()

def _find(ctx, prefix, relative):
    path = ctx.path(prefix + "/" + relative)
    if not path.exists:
        fail("@%s: %s does not exist" % (ctx.name, path))
    return path

def _installed_library_impl(ctx):
    prefix = _prefix(ctx)
    for folder in ctx.attr.headers:
        source = _find(ctx, prefix, ctx.attr.include_dir + "/" + folder)
        ctx.symlink(source, "include/" + folder)
    for program in ctx.attr.programs:
        ctx.symlink(_find(ctx, prefix, "bin/" + program), program)
    linkopts = [
        str(_find(ctx, prefix, "lib/lib%s.so" % library))
        for library in ctx.attr.libraries
    ]
    if linkopts:
        linkopts.append("-Wl,-rpath,%s" % _find(ctx, prefix, "lib"))
    ctx.file("BUILD", _BUILD.format(
        name = repr(ctx.name),
        defines = ctx.attr.defines,
        linkopts = linkopts + ctx.attr.linkopts,
        deps = ctx.attr.deps,
        programs = ctx.attr.programs,
    ))

installed_library = repository_rule(
    _installed_library_impl,
    attrs = {
        "defines": attr.string_list(),
        "deps": attr.string_list(),
        "headers": attr.string_list(doc = "Folders or files under include_dir."),
        "include_dir": attr.string(default = "include"),
        "libraries": attr.string_list(doc = "Shared libraries, as for -l."),
        "linkopts": attr.string_list(),
        "programs": attr.string_list(doc = "Files of bin, to export."),
    },
    local = True,
)
