"""Generated kernels run right on the emulator, and NVRTC compiles the same sources.

The emulator has the host's compiler in NVRTC's place, at about a second for each kernel.
So CI takes a sample of the folds, and `./dev test-generated` takes them all.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgefold as ef

ROOT = Path(__file__).parents[2]
TAKES_ALL = os.environ.get("EDGEFOLD_ALL_GENERATED") == "1"
FLAGS = [
    *("-std=c++20", "-D__CUDACC_RTC__", "-ffp-contract=off", "-fno-strict-aliasing"),
    *("-fsanitize=address,alignment", "-fno-sanitize-recover=all"),
    *("--param=asan-use-after-return=0", "-fPIC", "-fvisibility=hidden", "-w"),
    *(f"-I{ROOT}", f"-I{ROOT}/tests/cuda/emulator/include"),
]


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    """The host's compiler, as a command that lacks only its input and output."""
    command = [shutil.which(os.environ["CXX"]), *FLAGS]
    prelude = tmp_path_factory.mktemp("prelude") / "prelude.h"
    prelude.write_text('#include "tests/cuda/emulator/generated_prelude.h"\n')
    subprocess.run([*command, prelude, "-o", f"{prelude}.gch"], check=True)
    return [*command, "-include", str(prelude), "-shared", "-x", "c++"]


class Emulated:
    """Runs Python on the emulator, and keeps each source that it compiles."""

    def __init__(self, folder, environment, compiler):
        self.cache, self._sources = folder / "cache", folder / "sources"
        self._sources.mkdir()
        self.script = folder / "nvrtc.sh"
        self.script.write_text(f"""#!/bin/sh -e
export PATH={shlex.quote(os.environ["PATH"])}
kept=$(mktemp --tmpdir={shlex.quote(str(self._sources))})
cat "$1" >"$kept"
{shlex.join(compiler)} "$kept" -o "$kept.so"
cat "$kept.so" >"$2"
rm "$kept.so"
""")
        self.script.chmod(0o700)
        self._environment = os.environ | environment

    def sources(self):
        return sorted(self._sources.iterdir())

    def run(self, *arguments):
        own = {
            "EDGEFOLD_EMULATED_NVRTC": self.script,
            "EDGEFOLD_KERNEL_CACHE": self.cache,
        }
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=self._environment | own,
            capture_output=True,
            text=True,
            timeout=3600,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-9000:] + done.stderr[-9000:]
        return done


@pytest.fixture
def emulated(tmp_path, environment, compiler):
    return Emulated(tmp_path, environment, compiler)


def selections():
    folds, generated = "tests/gpu/test_gpu_fold.py", "tests/gpu/test_gpu_generated.py"
    on_gpu = ["--frameworks=array", "-m", "quick"]
    seeds = range(0, 200, 20) if TAKES_ALL else [0]
    count = 20 if TAKES_ALL else 4
    hub = [] if TAKES_ALL else ["-k", "layers_on_a_hub or no_nan"]
    wide = [] if TAKES_ALL else ["-k", "not half and not hub"]
    return {
        "layers": [folds, *on_gpu, *hub],
        "wide": [generated, *on_gpu, *wide],
        **{
            f"random from {first}": [
                f"tests/cuda/emulated_folds.py::test_random_fold[{seed}]"
                for seed in range(first, first + count)
            ]
            for first in seeds
        },
    }


@pytest.mark.parametrize("name", selections())
def test_folds_are_right_and_nvrtc_compiles_them(emulated, build, name):
    done = emulated.run("-m", "pytest", "-q", "--capture=sys", *selections()[name])
    assert "unfused" not in done.stderr
    assert emulated.sources()
    if not ef.build_info()["cuda"]:
        pytest.skip("they ran right, but there is no CUDA toolkit to compile them with")
    program = build("compile_with_nvrtc")
    for architecture in ("75", "90"):
        report = subprocess.check_output(
            [program, architecture, *emulated.sources()], text=True
        )
        assert report.count(f"'Walk' for 'sm_{architecture}'") == len(
            emulated.sources()
        )


ONE_FOLD = """
import numpy as np, edgefold as ef
graph = ef.Graph.from_edges([0, 1], [1, 1], 2).to("cuda:1")
x = np.array([0.5, 2.0])
for scale in (3.0, 1234.5678):
    out = ef.fold("sum", graph, (ef.src(ef.asarray(x).to("cuda:1")) * scale).sin())
    np.testing.assert_allclose(out.to("cpu"), [0, np.sin(x * scale).sum()], atol=1e-12)
print(ef._core.generated_passes(), ef._core.interpreted_passes())
"""


def compilations_of_one_fold(emulated):
    before = len(emulated.sources())
    done = emulated.run("-c", ONE_FOLD)
    assert (done.stdout.split(), done.stderr) == (["2", "0"], "")
    return len(emulated.sources()) - before


def test_one_compilation_serves_every_number_and_every_process(emulated):
    assert [compilations_of_one_fold(emulated) for _ in range(2)] == [1, 0]
    (source,) = emulated.sources()
    assert not re.search("1234|sum", source.read_text())


def test_a_damaged_cache_costs_only_a_compilation(emulated):
    compilations_of_one_fold(emulated)
    (entry,) = emulated.cache.iterdir()
    whole = entry.read_bytes()
    for damaged in (
        b"",
        whole[:-9],
        whole[:-1] + b"?",
        whole.replace(b"sine", b"exp "),
    ):
        entry.write_bytes(damaged)
        assert compilations_of_one_fold(emulated) == 1
    assert compilations_of_one_fold(emulated) == 0  # It was mended.
    for make in (os.mkfifo, os.mkdir):
        entry.unlink()
        make(entry)
        assert compilations_of_one_fold(emulated) == 1
    assert [*emulated.cache.iterdir()] == [entry]


def test_an_unwritable_cache_costs_only_a_compilation(emulated):
    emulated.cache.write_text("A file is in the folder's place.")
    assert [compilations_of_one_fold(emulated) for _ in range(2)] == [1, 1]


def test_a_failed_compilation_is_reported_once_and_the_result_is_right(emulated):
    emulated.script.write_text("#!/bin/sh\nexit 1\n")
    done = emulated.run("-c", ONE_FOLD)
    assert done.stdout.split() == ["0", "2"]
    assert done.stderr.count("will run unfused") == 1
