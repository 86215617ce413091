"""Compiles CUDA sources with the toolkit that was found."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@cuda_toolkit//:config.bzl", "NVCC", "NVCC_VERSION")

HAS_CUDA = NVCC != None

_FLAGS = [
    "-x=cu",
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    "--extended-lambda",
    "--expt-relaxed-constexpr",
    # Results must not depend on where the compiler chooses to fuse a * b + c.
    "--fmad=false",
    # sm_80's code also runs on sm_86 and sm_89, and the PTX serves later GPUs.
    "-gencode=arch=compute_75,code=[sm_75,sm_80]",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
    "-Xfatbin=-compress-all",
    "-Xptxas=-v",
    "-Xcompiler=-fPIC,-fvisibility=hidden,-fvisibility-inlines-hidden",
]

def _nvcc_objects_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    objects, reports = [], []
    for source in ctx.files.srcs:
        stem = "_objs/%s/%s" % (ctx.label.name, source.basename)
        objects.append(ctx.actions.declare_file(stem + ".pic.o"))
        reports.append(ctx.actions.declare_file(stem + ".txt"))
        arguments = ctx.actions.args()
        arguments.add_all([reports[-1], NVCC, "-ccbin", toolchain.compiler_executable])
        arguments.add_all(_FLAGS + ["-c", source, "-o", objects[-1]])
        arguments.add_all(context.quote_includes, format_each = "-I%s")
        arguments.add_all(context.system_includes, before_each = "-isystem")
        ctx.actions.run_shell(
            # Through bash, since an archive may not keep the script executable.
            command = '"$BASH" "$@"',
            arguments = [ctx.file._script.path, arguments],
            inputs = depset(
                [source, ctx.file._script],
                transitive = [context.headers, toolchain.all_files],
            ),
            outputs = [objects[-1], reports[-1]],
            # So that a new toolkit at the same path is not served from a cache.
            env = {"NVCC_VERSION": NVCC_VERSION},
            use_default_shell_env = True,
            mnemonic = "NvccCompile",
            progress_message = "Compiling %s with nvcc" % source.short_path,
        )
    return [
        DefaultInfo(files = depset(objects)),
        OutputGroupInfo(reports = depset(reports)),
    ]

# The output group `reports` has each kernel's registers and spills.
nvcc_objects = rule(
    _nvcc_objects_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = [".cu.cc"]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_script": attr.label(default = "//tools/bazel:run_nvcc.sh", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
