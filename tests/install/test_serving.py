"""From the installed wheel, one process trains and exports, and another serves."""

import shutil

import pytest
from user import ROOT


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_model_is_served_by_another_process(framework, with_frameworks, tmp_path):
    script = shutil.copy(ROOT / f"examples/serve_{framework}.py", tmp_path)
    with_frameworks.run(script, "train", tmp_path / "model.pt2")
    printed = with_frameworks.run(script, "serve", tmp_path / "model.pt2")
    assert float(printed.removeprefix("accuracy ")) > 0.8
    found = with_frameworks.run("-c", "import edgefold; print(edgefold.__path__[0])")
    assert found.strip() == str(with_frameworks.package)
