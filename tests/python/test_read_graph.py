"""ef.read_graph: files as people save them, and what must be refused."""

import gzip
import os
import threading

import numpy as np
import pytest

import edgefold as ef
import processes
from edgefold._base import available_memory
from edgefold._graph.reading import lines

EDGES = [(0, 2), (3, 1), (2, 2), (0, 2)]
MTX = "%%MatrixMarket matrix coordinate "


def rows(template):
    return "".join(template.format(u=u, v=v, i=i) for i, (u, v) in enumerate(EDGES))


@pytest.fixture
def read(tmp_path):
    def read(content, name="graph.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ef.read_graph(path, **options)

    return read


def pairs(graph):
    return list(zip(*(ids.tolist() for ids in graph.edges()), strict=True))


SPELLINGS = {
    "commas": rows("{u},{v}\n"),
    "tabs": rows("{u}\t{v}\n"),
    "aligned": rows("  {u}   {v} \n"),
    "several tabs": rows("{u}\t\t{v}\n"),
    "tabs and spaces": "0\t2\n3 1\n2 \t 2\n0\t\t2",
    "semicolons": "a;b\n" + rows("{u};{v}\n"),
    "pipes": rows("{u} | {v}\n"),
    "CRLF": "src,dst\r\n" + rows("{u},{v}\r\n"),
    "CR": rows("{u},{v}\r"),
    "quotes": '"id_1","id_2"\n' + rows('"{u}","{v}"\n'),
    "padding": "a, b\n" + rows(" {u} , {v} \n"),
    "blank rows": "\n,,\na,b\n\n" + rows("{u},{v}\n\n,\n"),
    "trailing delimiter": "a,b,\n" + rows("{u},{v},\n"),
    "empty first column": ",a,b\n" + rows(",{u},{v}\n"),
    "title": "Links from A to B, 2024\n\nsource,target\n" + rows("{u},{v}\n"),
    "title with a year": "2024 export,,\nExported,2024\na,b\n" + rows("{u},{v}\n"),
    "title and no header": "My little graph\n" + rows("{u} {v}\n"),
    "sep": "sep=;\na;b\n" + rows("{u};{v}\n"),
    "comments": "# one\n% two\n" + rows("{u} {v} # why\n# 7 7\n"),
    "weights": "a,b,w\n" + rows("{u},{v},0.5\n"),
    "text": rows('{u},{v},"one, and\n9,9"\n'),
    "networkx": "0 2 {}\n3 1 {'weight': 3}\n2 2 {}\n0 2 {}\n",
    "floats": rows("{u}.0,{v}.00\n"),
    "three decimals": rows("{u}.000,{v}.000\n"),
    "savetxt": rows("{u:.18e} {v:.18e}\n"),
    "decimal commas": "a;b;w\n" + rows("{u},0;{v},0;0,5\n"),
    "target first": "Target,Source\n" + rows("{v},{u}\n"),
    "commented header": "# ToNodeId\tFromNodeId\n" + rows("{v}\t{u}\n"),
    "named among others": "label,end,to,start,from\n" + rows("x,9,{v},9,{u}\n"),
    "commented row": "label,from,to\n" + rows("x,{u},{v}\n#x,7,7\n"),
    "pandas index": ",a,b\n" + rows("{i},{u},{v}\n"),
    "pandas without names": ",0,1\n" + rows("{i},{u},{v}\n"),
    "pandas twice": "Unnamed: 0,a,b\n" + rows("{i},{u},{v}\n"),
    "edge ids": "edge_id,a,b\n" + rows("{i},{u},{v}\n"),
    "repeated header": rows("a,b\n{u},{v}\n"),
    "BOM": "\ufeff" + rows("{u},{v}\n"),
    "UTF-16": ("a\tb\r\n" + rows("{u}\t{v}\r\n")).encode("utf-16"),
    "Latin-1": ("départ;arrivée\n" + rows("{u};{v}\n")).encode("latin-1"),
    "gzip": gzip.compress(rows("{u},{v}\n").encode()),
    "Matrix Market": MTX + "real general\n% c\n\n4 4 4\n1 3 .5\n4 2 0\n3 3 1\n1 3 2\n",
}


def test_the_relation_of_a_triple_is_not_an_end(read):
    assert pairs(read("head,relation,tail\n0,7,1\n2,7,0\n")) == [(0, 1), (2, 0)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_graph(read, name):
    graph = read(SPELLINGS[name])
    assert (pairs(graph), graph.num_src, graph.num_dst) == (EDGES, 4, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no edges"),
        ("(0, 1)\n(1, 2)\n", "line 2: expected two node ids"),
        ("source,target\nnode0,node1\nnode1,node2\n", "line 2: expected two node ids"),
        ("a,b\nb,c\nu,v\n", "line 2: expected two node ids"),
        ("NaN,NaN\n1,2\n", "line 1: 'NaN' is not a node id"),
        ("0,1\n2\n", "line 2: expected at least 2 columns"),
        ("a,b\n0,1\n2,x\n", "line 3: 'x' is not a node id"),
        ("0,x\n1,2\n", "line 1: 'x' is not a node id"),
        ("x,0\n1,2\n", "line 1: 'x' is not a node id"),
        ("7\n1,2\n", "line 1: a node id is missing"),
        ("a,b\nann,bob\n1,2\n", "line 2: 'ann' is not a node id"),
        ("from,to\nann,bob\n", "line 2: expected two node ids"),
        ("0,1,5\n,1,5\n", "line 2: a node id is missing"),
        ("0\t1\t5\n0\t\t5\n", "line 2: a node id is missing"),
        ("0,1\n#N/A,2\n", "line 2: '#N/A' is not a node id"),
        ("#DIV/0!,1\n1,2\n", "line 1: '#DIV/0!' is not a node id"),
        ("0,1\nnan,2\n", "line 2: 'nan' is not a node id"),
        ("0,1\n1,2.5\n", "line 2: the id '2.5' is not a whole number"),
        ("0;1\n1;2,5\n", "line 2: the id '2,5' is not a whole number"),
        ("0,1\n-1,2\n", "line 2: the id '-1' is negative"),
        ("0;1\n1.000;2\n", "line 2: '1.000' may be 1 or 1000"),
        ('0,1\n"1,000",2\n', "line 2: '1,000' may be 1 or 1000"),
        ("0,1\n1,234,5\n", "line 2: it has 3 columns, but the first edge has 2"),
        ("0 1 2 3\n1 2\n", "line 2: it has 2 columns, but the first edge has 4"),
        ("a,b\n1,0,2,0\n3,0,1,0\n", "line 1: .* a comma may be a decimal mark"),
        ('"from" "to"\n"1" 5 6\n"2" 7 8\n', "line 1: .* may number the rows"),
        ("target,x\n1,2\n", "line 1: cannot tell which of the columns"),
        ("src,from,to\n1,2,3\n", "line 1: any of the columns"),
        ("0 1\n1.23457e+06 2\n", "line 2: .* may have lost its last digits"),
        ('0,1,a\n1,2,"b\n2,3,c\n', "line 2: bad quoting"),
        ("0,1\n1;2\n", "line 2: expected at least 2 columns separated by ','"),
        ("0,1\nTotal,1\n", "line 2: 'Total' is not a node id"),
        ("0,1\n".encode("utf-16-le"), "line 1: this is not text"),
        (gzip.compress(b"0,1\n" * 9999)[:-9], "cut short or damaged"),
        (b"\x1f\x8b" + bytes(30), "cut short or damaged"),
        (b"0" * (1 << 21), "line 1: it has over"),
        (MTX + "pattern general\n2 2 2\n1 1\n", "line 2: it promises 2 entries, but 1"),
        (MTX + "pattern general\n2 2 1\n0 1\n", "line 3: .* numbered from 1"),
        (MTX + "pattern general\n3 2 1\n1 3\n", "line 3: .* 2 destination nodes"),
        (MTX + "pattern general\n2 2\n", "line 2: expected the numbers of rows"),
        (MTX + "pattern general\n", "line 1: it ends before its size"),
        (MTX + "pattern upper\n1 1 0\n", "line 1: .* found 'pattern upper'"),
        (MTX + "pattern symmetric\n2 3 0\n", "line 2: .* must be square"),
        (MTX + "pattern symmetric\n2 2 2\n2 1\n1 2\n", "lists both '2 1' and '1 2'"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", "line 1: .* sparse"),
        (b"PK\x03\x04 and no more", "cannot read it as SciPy's .npz"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(ValueError, match=f"graph.txt: .*{message}"):
        read(content)


def test_a_file_named_mtx_needs_its_banner(read):
    with pytest.raises(ValueError, match="line 1: expected '%%MatrixMarket"):
        read("2 2 1\n1 2 1\n", "graph.mtx")


@pytest.mark.parametrize("template", ["{},{}\n", "{}.0 {}.0 x\n", '{};{};"a\nb"\n'])
def test_a_file_of_many_chunks(read, monkeypatch, template):
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 500)
    edges = list(
        map(tuple, np.random.default_rng(0).integers(999, size=(900, 2)).tolist())
    )
    text = "".join(template.format(*edge) for edge in edges)
    assert pairs(read(text)) == edges
    line = text.count("\n") + 1
    with pytest.raises(ValueError, match=f"line {line}: the id '-4.*' is negative"):
        read(text + template.format(-4, 1) + text)


def test_the_count_of_nodes(read):
    snap = "# Directed graph\n# Nodes: 5 Edges: 2\n# FromNodeId\tToNodeId\n"
    assert read(snap + "0\t1\n1\t2\n").num_src == 5
    assert read(snap + "0\t10\n10\t70\n").num_src == 71  # its ids have gaps
    assert read(snap + "0\t1\n", num_nodes=2).num_src == 2
    assert read(MTX + "pattern general\n9 9 1\n1 2\n", num_nodes=2).num_dst == 2
    assert read("source,target\n").num_src == 0
    assert read("", num_nodes=3).num_src == 3
    graph = read("0,5\n", num_nodes=(1, 7))
    assert (graph.num_src, graph.num_dst) == (1, 7)
    with pytest.raises(
        ValueError, match="line 2: the id 3 is out of range; there are 3"
    ):
        read("0,1\n3,0\n", num_nodes=3)


def test_undirected_mirrors_all_but_self_loops(read):
    assert pairs(read("0,1\n2,2\n", undirected=True)) == [(0, 1), (2, 2), (1, 0)]
    symmetric = MTX + "pattern symmetric\n3 3 2\n2 1\n3 3\n"
    assert pairs(read(symmetric, undirected=True)) == [(1, 0), (2, 2), (0, 1)]
    with pytest.raises(ValueError, match="as many sources as destinations"):
        read(MTX + "pattern general\n2 3 1\n1 1\n", undirected=True)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(TypeError, match="undirected must be True or False"):
        read("0,1\n", undirected="no")
    with pytest.raises(TypeError, match="num_nodes must be an integer"):
        read("0,1\n", num_nodes=2.5)
    with pytest.raises(ValueError, match="num_nodes must not be negative"):
        read("0,1\n", num_nodes=-1)
    with pytest.raises(TypeError):
        ef.read_graph(0)
    with pytest.raises(FileNotFoundError):
        ef.read_graph(tmp_path / "absent.csv")


def test_a_pipe(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_text, args=[rows("{u},{v}\n")])
    writer.start()
    assert pairs(ef.read_graph(path)) == EDGES
    writer.join()


@pytest.mark.parametrize(
    "symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"]
)
def test_matrix_market_agrees_with_scipy(tmp_path, symmetry):
    io, sparse = map(pytest.importorskip, ("scipy.io", "scipy.sparse"))
    a = sparse.random(9, 7 if symmetry == "general" else 9, 0.3, random_state=0)
    if symmetry != "general":
        a = {"symmetric": a + a.T, "skew-symmetric": a - a.T}.get(
            symmetry, 1j * (a - a.T)
        )
    io.mmwrite(tmp_path / "a.mtx", a, symmetry=symmetry)
    graph = ef.read_graph(tmp_path / "a.mtx")
    assert np.array_equal(graph.to_scipy().toarray(), a.toarray() != 0)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz(read, tmp_path, layout):
    sparse = pytest.importorskip("scipy.sparse")
    a = sparse.random(6, 8, 0.3, random_state=0).asformat(layout)
    sparse.save_npz(tmp_path / "a.npz", a)
    content = (tmp_path / "a.npz").read_bytes()
    entries = a.tocoo()
    for graph in (read(content), read(gzip.compress(content))):
        assert pairs(graph) == list(zip(entries.row, entries.col, strict=True))
        assert (graph.num_src, graph.num_dst) == (6, 8)
    with pytest.raises(ValueError, match="out of range; there are 2 source nodes"):
        read(content, num_nodes=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indptr": [0, 10**6, 1]}, "indptr decreases"),
        ({"indices": [7]}, "must be < 2"),
        ({"shape": [2, 10**15]}, "memory"),
        ({"format": None}, "written by scipy.sparse.save_npz"),
        ({"data": np.array([{}])}, "allow_pickle"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, changes, message):
    pytest.importorskip("scipy.sparse")
    arrays = {"format": "csr", "shape": [2, 2], "indptr": [0, 1, 1], "indices": [1]}
    arrays = arrays | {"data": [1.0]} | changes
    np.savez(tmp_path / "a.npz", **{k: x for k, x in arrays.items() if x is not None})
    with pytest.raises(ValueError, match=message):
        ef.read_graph(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"0,1\n{10**15},2\n", f"line 2: the id {10**15} needs more memory"),
        (f"0,1\n2,{2**53 + 1}.0\n", f"line 2: the id {2**53 + 1}.0 needs more memory"),
        (f"0,1\n2,{10**30}\n", "line 2: .* needs more memory"),
        ("0,1\n2,1e300\n", "line 2: .* needs more memory"),
        (f"# Nodes: {10**15} Edges: 1\n0 1\n", "nodes .* MB is available"),
        (MTX + f"pattern general\n{10**15} 2 1\n1 1\n", "line 2: .* MB is available"),
        (MTX + f"pattern general\n2 2 {10**15}\n1 1\n", "line 2: .* MB is available"),
    ],
)
def test_what_cannot_fit_is_refused(read, content, message):
    with pytest.raises(MemoryError, match=message) as refusal:
        read(content)
    assert isinstance(refusal.value, ValueError)


def test_an_rlimit_counts(tmp_path):
    (tmp_path / "a.csv").write_text("0,100000000\n")
    printed = processes.run(f"""
import mmap, resource, edgefold as ef
used = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (used + 10**8, resource.RLIM_INFINITY))
try:
    ef.read_graph({str(tmp_path / "a.csv")!r})
except MemoryError as error:
    print(error)
""")
    assert "line 1: the id 100000000 needs more memory" in printed


@pytest.mark.parametrize(
    ("entry", "files"),
    [
        ("0::/a/b", ("a/memory.max", "a/memory.current", "inactive_file")),
        (
            "4:memory:/a/b",
            (
                "memory/a/memory.limit_in_bytes",
                "memory/a/memory.usage_in_bytes",
                "total_inactive_file",
            ),
        ),
    ],
)
def test_an_enclosing_cgroup_counts(monkeypatch, tmp_path, entry, files):
    limit, used = tmp_path / files[0], tmp_path / files[1]
    for path, text in {
        tmp_path / "self/cgroup": entry,
        tmp_path / "meminfo": "MemAvailable: 100 kB",
        limit: "9000",
        used: "5000",
        limit.with_name("memory.stat"): f"{files[2]} 1000",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setattr(available_memory, "_PROC", tmp_path)
    monkeypatch.setattr(available_memory, "_CGROUPS", tmp_path)
    assert available_memory.available_memory() == 9000 - 5000 + 1000
    limit.write_text("max")
    assert available_memory.available_memory() == 100 * 1024
