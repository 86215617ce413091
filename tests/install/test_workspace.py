"""Another Bazel workspace, set up as docs/cpp.md says, with the system's compiler."""

import shutil

import pytest
from user import HAS_TOOLKIT, ROOT, TOOLKIT, prefix_of, run

import manual


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    starlark = manual.snippets("starlark")
    (folder / "WORKSPACE").write_text(
        starlark["cpp.md-0"].replace("path/to/edgefold", str(ROOT))
    )
    (folder / ".bazelrc").write_text(manual.snippets("bazelrc")["cpp.md-0"])
    (folder / "BUILD").write_text(starlark["cpp.md-1"])
    shutil.copy(ROOT / "examples/train.cc", folder)
    return folder


def bazel(workspace, command, *arguments):
    options = ["--batch", "--nohome_rc", f"--output_base={workspace}.out"]
    offline = "--repository_disable_download"
    prefix = prefix_of("build")
    return run(
        prefix / "bin/bazel",
        *options,
        command,
        offline,
        *arguments,
        cwd=workspace,
        CUDA_HOME=TOOLKIT,
        JAVA_HOME=prefix / "lib/jvm",
    )


def test_it_trains_with_no_python(workspace):
    bazel(workspace, "build", "//:train")
    program = workspace / "bazel-bin/train"
    needs = run("ldd", program, cwd=workspace)
    assert not any(name in needs for name in ("python", "cuda", "mpi", "metis"))
    assert float(run(program, cwd=workspace, PATH="").split()[-1]) > 0.95


@pytest.mark.parametrize("name", manual.snippets("cpp"))
def test_a_snippet_that_opts_into_cuda_and_mpi(workspace, name):
    package = workspace / name.replace(".", "_")
    package.mkdir()
    source = manual.snippets("cpp")[name]
    (package / "main.cc").write_text(source)
    targets = [
        "kernels",
        "kernels/cuda",
        "kernels/mpi",
        "autograd/mpi:gradient_reducer",
    ]
    deps = [f"@edgefold//{target}" for target in targets]
    (package / "BUILD").write_text(
        f'cc_binary(name = "main", srcs = ["main.cc"], deps = {deps})'
    )
    promised = [line.partition("// Prints ")[2] for line in source.splitlines()]
    assert (
        bazel(workspace, "run", f"//{package.name}:main").split()
        == " ".join(promised).split()
    )
    program = (workspace / "bazel-bin" / package.name / "main").read_bytes()
    assert (b".nv_fatbin" in program) == HAS_TOOLKIT
