"""The JAX example, run as a user would run it."""

import pytest

from example_runs import mean_accuracy_on_cora, needs_cora, numbers, run_example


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


def test_a_model_is_trained_exported_and_served(tmp_path):
    for command in ("train", "serve"):
        done = run_example("serve_jax.py", command, tmp_path / "model.bin")
        assert done.returncode == 0, done.stderr
    # From its own features alone, a node's class can be told 55% of the time.
    assert numbers(r"^accuracy (\d\.\d\d)\n$", done.stdout)[0] >= 0.85
