"""Seeded random files: a sound one gives its edges, and a damaged one never misleads."""

import gzip
import random

import pytest

import edgefold as ef
from edgefold._graph.reading import lines, rows

# Damage may make a file look like something else.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(lines, "_HEAD_ROWS", 6)
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 40)


def random_file(rng):
    """Its text, and its edges."""
    edges = [(rng.randrange(60), rng.randrange(60)) for _ in range(rng.randint(1, 30))]
    delimiter = rng.choice([",", ";", "\t", " ", ", ", "|"])
    number = rng.choice(["{}", "{}", '"{}"', "{}.0", "{:.6e}", "{:03}"])
    columns = ["source", "target", *rng.sample(["weight", "label"], rng.randint(0, 2))]
    text = [rng.choice(["# made by hand", "", "A little network of friends"])]
    if rng.random() < 0.6:
        rng.shuffle(columns)
        text.append(delimiter.join(columns))
    for u, v in edges:
        row = {"source": number.format(u), "target": number.format(v)}
        row |= {"weight": f"{rng.random():.2f}", "label": rng.choice(["x", '"a, b"'])}
        text.append(delimiter.join(row[name] for name in columns))
        if rng.random() < 0.05:
            text.append(rng.choice(["", "# 1 2", " "]))
    return rng.choice(["\n", "\r\n"]).join(text) + rng.choice(["", "\n"]), edges


def outcome(path):
    try:
        src, dst = ef.read_graph(path, num_nodes=100).edges()
    except ValueError as error:
        assert str(error).startswith(f"{path}: ")
        return str(error)
    return list(zip(src.tolist(), dst.tolist(), strict=True))


def test_a_sound_file_gives_its_edges(tmp_path):
    rng, path = random.Random(0), tmp_path / "graph"
    for _ in range(400):
        text, edges = random_file(rng)
        content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
        path.write_bytes(gzip.compress(content) if rng.random() < 0.2 else content)
        assert outcome(path) == edges, text


def test_return_ids_gives_the_same_edges(tmp_path):
    rng, path = random.Random(3), tmp_path / "graph"
    for _ in range(200):
        text, edges = random_file(rng)
        path.write_text(text)
        graph, ids = ef.read_graph(path, return_ids=True)
        src, dst = ([*map(int, ids[ends])] for ends in graph.edges())
        assert list(zip(src, dst, strict=True)) == edges, text


def test_damage_is_read_alike_by_the_fast_path_and_the_careful_one(
    monkeypatch, tmp_path
):
    rng, path = random.Random(1), tmp_path / "graph"
    refused = 0
    for _ in range(600):
        text, _ = random_file(rng)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            noise = rng.choice([*'",;\t .-e#%\n\0x9', "", "nan", "1e9", ".000"])
            text = text[:at] + noise + text[at + rng.randint(0, 2) :]
        path.write_bytes(text.encode())
        fast = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(rows.RowReader, "_read_regular", lambda self, chunk: None)
            assert fast == outcome(path), text
        refused += isinstance(fast, str)
    assert 100 < refused < 550


def test_damaged_bytes_give_a_graph_or_a_value_error(tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    rng, path = random.Random(2), tmp_path / "graph.npz"
    sparse.save_npz(path, sparse.eye(5, format="csr"))
    market = b"%%MatrixMarket matrix coordinate real symmetric\n5 5 2\n2 1 1\n5 4 1\n"
    for sound in (path.read_bytes(), market, gzip.compress(market, mtime=0)):
        refused = 0
        for _ in range(150):
            content = bytearray(sound)
            content[rng.randrange(len(content))] = rng.randrange(256)
            path.write_bytes(content[: rng.choice([None, rng.randrange(len(content))])])
            refused += isinstance(outcome(path), str)
        assert refused > 75
