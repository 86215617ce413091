"""The examples, run as a user would run them."""

import importlib.util
import pickle
from fractions import Fraction

import pytest

import edgefold as ef
from example_runs import (
    mean_accuracy_on_cora,
    needs_cora,
    numbers,
    run_example,
)

pytest.importorskip("torch")


def test_demo_learns_from_the_graph_and_reports_a_speed_up():
    done = run_example("demo.py")
    assert done.returncode == 0, done.stderr
    assert f"SIMD target: {ef.build_info()['simd']}" in done.stdout
    losses = numbers(r"loss ([\d.]+)", done.stdout)
    assert losses[-1] < losses[0] / 2
    (accuracy,) = numbers(r"Test accuracy: ([\d.]+)%", done.stdout)
    (without_graph,) = numbers(r"at best ([\d.]+)%", done.stdout)
    assert accuracy > 90 and without_graph < 60

    speed_ups = numbers(r"speed-up ([\d.]+)x", done.stdout)
    ours = numbers(r"edgefold ([\d.]+) ms", done.stdout)
    theirs = numbers(r"PyTorch ([\d.]+) ms", done.stdout)
    assert len(speed_ups) == 2
    ratios = [peer / own for peer, own in zip(theirs, ours, strict=True)]
    assert speed_ups == pytest.approx(ratios, rel=0.05, abs=0.01)  # printed rounded

    if importlib.util.find_spec("torch_geometric") is None:
        assert "edgefold[pyg]" in done.stdout
        return
    assert done.stdout.count("GATv2Conv  yes") == 2
    off, on = numbers(r"cross-entropy ([\d.]+)", done.stdout)
    assert on == pytest.approx(off, abs=1e-4)
    off, on = numbers(r"([\d.]+) ms a step", done.stdout)
    last = done.stdout.splitlines()[-1]
    assert numbers(r"([\d.]+)x as fast", last) == pytest.approx([off / on], rel=0.05)


def test_the_force_field_learns_from_forces():
    done = run_example("force_field.py", OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    losses = numbers(r"loss ([\d.]+)", done.stdout)
    assert losses[-1] < losses[0] / 20
    (error,) = numbers(r"in new clusters: ([\d.]+)%", done.stdout)
    assert error < 15  # Predicting no force at all gives 100.


def test_the_relational_network_learns_from_the_edge_types():
    done = run_example("relational.py", OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    with_types, without = numbers(r"accuracy .*: ([\d.]+)%", done.stdout)
    assert with_types > 95 and without < 60


@needs_cora
def test_gcn_reaches_the_published_accuracy_on_cora():
    assert mean_accuracy_on_cora("gcn_cora.py") >= 80.5


@needs_cora
def test_gat_reaches_the_published_accuracy_on_cora():
    assert mean_accuracy_on_cora("gat_cora.py") >= 81.5


@needs_cora
def test_graphsage_learns_cora_from_sampled_minibatches():
    assert mean_accuracy_on_cora("sage_cora.py") >= 78


def test_cora_says_where_to_get_the_files(tmp_path):
    done = run_example("gcn_cora.py", "--data", tmp_path)
    assert done.returncode == 2
    assert "github.com/kimiyoung/planetoid" in done.stderr


def test_cora_unpickles_only_the_classes_it_needs(tmp_path):
    raw = tmp_path / "planetoid" / "Cora" / "raw"
    raw.mkdir(parents=True)
    (raw / "ind.cora.test.index").write_text("0\n1\n")
    (raw / "ind.cora.allx").write_bytes(pickle.dumps(Fraction(1, 2)))
    done = run_example("gcn_cora.py", "--data", tmp_path)
    assert done.returncode == 2
    assert "holds no fractions.Fraction" in done.stderr
