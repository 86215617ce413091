"""The suite for a GPU. Each test gets `fw`, one framework on the device under test."""

import os

import pytest

pytest.register_assert_rewrite("gpu_support")

from gpu_support import framework

# What is least like anything that the emulator can show comes first, in case the time
# runs out. Within each group, so do the quick tests.
RISKIEST_FIRST = ["lifetimes", "generated", "streams", "torch", "jax", "pyg", "export"]


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        default=os.environ.get("EDGEFOLD_TEST_DEVICE", "cuda:0"),
        help="cuda:N, or cpu for a rehearsal (default: EDGEFOLD_TEST_DEVICE, or cuda:0)",
    )
    parser.addoption(
        "--frameworks",
        default=os.environ.get("EDGEFOLD_TEST_FRAMEWORKS", ",".join(framework.NAMES)),
        help="with commas between (default: EDGEFOLD_TEST_FRAMEWORKS, or all)",
    )


def pytest_configure(config):
    option = config.option
    option.device = "cuda:0" if option.device == "cuda" else option.device
    kind, _, number = option.device.partition(":")
    if option.device != "cpu" and not (kind == "cuda" and number.isdigit()):
        raise pytest.UsageError(f"--device must be cpu or cuda:N, not {option.device}")
    if not set(option.frameworks.split(",")) <= set(framework.NAMES):
        raise pytest.UsageError(
            f"--frameworks must be among {framework.NAMES}, not {option.frameworks}"
        )


def pytest_generate_tests(metafunc):
    names = metafunc.config.option.frameworks.split(",")
    metafunc.parametrize("fw", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_for_its_framework(item):
        name = item.callspec.params["fw"]
        return all(name in mark.args for mark in item.iter_markers("frameworks"))

    def turn(item):
        name = item.path.stem.removeprefix("test_gpu_")
        place = [*RISKIEST_FIRST, name].index(name)
        return place, item.get_closest_marker("quick") is None

    items[:] = sorted(filter(is_for_its_framework, items), key=turn)
    if config.option.device == "cpu":
        for item in items:
            if mark := item.get_closest_marker("cuda"):
                item.add_marker(pytest.mark.skip(f"needs a GPU: {mark.args[0]}"))


@pytest.fixture(autouse=True)
def cusparse_where_it_is_named(request, monkeypatch):
    """The steps that are named after cuSPARSE are there to test that route."""
    if "cusparse" in str(request.node.callspec.params.get("name")):
        monkeypatch.setenv("EDGEFOLD_CUSPARSE", "1")


@pytest.fixture
def fw(request):
    device = request.config.option.device
    if (request.param, device) == ("cupy", "cpu"):
        pytest.skip("needs a GPU: CuPy has no arrays on the CPU")
    return framework.load(request.param, device)
