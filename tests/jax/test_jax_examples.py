"""The JAX example, run as a user would run it."""

import pytest

from example_runs import mean_accuracy_on_cora, needs_cora, run_example


@pytest.fixture(autouse=True)
def without_pytorch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


@needs_cora
def test_gcn_reaches_the_published_accuracy_on_cora():
    assert mean_accuracy_on_cora("gcn_cora_jax.py") >= 80.5


def test_it_says_where_to_get_the_files():
    done = run_example("gcn_cora_jax.py")
    assert done.returncode == 2, done.stderr
    assert "github.com/kimiyoung/planetoid" in done.stderr
