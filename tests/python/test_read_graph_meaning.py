"""ef.read_graph: names for ids, headers with a meaning, and files that mean something else."""

import numpy as np
import pytest

import edgefold as ef
from edgefold._graph.reading import lines

pytestmark = pytest.mark.filterwarnings("error")
MTX = "%%MatrixMarket matrix coordinate "
TREES = [("fir", "yew"), ("yew", "box"), ("box", "fir"), ("fir", "box")]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "graph"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ef.read_graph(path, **options)

    return read


def pairs(graph):
    return list(zip(*(ids.tolist() for ids in graph.edges()), strict=True))


def named(read, content, **options):
    """The edges, by the ids of their ends."""
    graph, ids = read(content, return_ids=True, **options)
    src, dst = (x.tolist() for x in (ids if isinstance(ids, tuple) else (ids, ids)))
    assert (graph.num_src, graph.num_dst) == (len(src), len(dst))
    return [(src[u], dst[v]) for u, v in pairs(graph)]


def rows(template):
    return "".join(template.format(u=u, v=v, i=i) for i, (u, v) in enumerate(TREES))


SPELLINGS = {
    "a header": "source,target\n" + rows("{u},{v}\n"),
    "no header": rows("{u},{v}\n"),
    "spaces": rows("  {u}   {v}\n"),
    "several tabs": rows("{u}\t\t{v}\n"),
    "target first": "To;From\r\n" + rows("{v};{u}\r\n"),
    "commented header": "# ToNodeId\tFromNodeId\n" + rows("{v}\t{u}\n"),
    "titles": "Trees\nExported,2024\n\nsource,target\n" + rows("{u},{v}\n"),
    "a title with spaces": "Links from A to B\nsrc dst\n" + rows("{u} {v}\n"),
    "weights": rows("{u},{v},0.5\n"),
    "a header over weights": "tree,graft,strength\n" + rows("{u},{v},{i}\n"),
    "two numbers more": "a,b,c,d\n" + rows("{u},{v},{i},7\n"),
    "triples": "head\trelation\ttail\n" + rows("{u}\tshades\t{v}\n"),
    "pandas": ",a,b\n" + rows("{i},{u},{v}\n"),
    "pandas without names": ",0,1\n" + rows("{i},{u},{v}\n"),
    "quotes": '"from","to"\n' + rows('"{u}", "{v}"\n'),
    "single quotes": rows("'{u}','{v}'\n"),
    "comments": "# trees\n" + rows("{u},{v} # why\n% so\n"),
    "networkx": "fir yew {}\nyew box {'weight': 3}\nbox fir {}\nfir box {}\n",
    "repeated header": rows("src,dst\n{u},{v}\n"),
    "UTF-16": rows("{u}\t{v}\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_names_are_numbered_by_first_appearance(read, name):
    graph, ids = read(SPELLINGS[name], return_ids=True)
    assert ids.tolist() == ["fir", "yew", "box"]
    assert pairs(graph) == [(0, 1), (1, 2), (2, 0), (0, 2)]


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("70\t2001\n70\t900900\n", [(70, 2001), (70, 900900)]),
        ("a,b\n5,3.0\n3,-1\n", [(5, 3), (3, -1)]),
        ("5.0e+00 3.0e+00\n", [(5, 3)]),
        ("007,7\n7,8\n", [("007", "7"), ("7", "8")]),
        ("1.1 1.10\n1.10 1\n", [("1.1", "1.10"), ("1.10", "1")]),
        ("12e3,ab\nab,12000\n", [("12e3", "ab"), ("ab", "12000")]),
        (f"{2**53},{2**53 + 1},0.5\n", [(2**53, 2**53 + 1)]),
        (f"{2**64},{2**64 + 1}\n1,{2**64}\n", [(2**64, 2**64 + 1), (1, 2**64)]),
        ("fir,yew\n", [("fir", "yew")]),
        ("1,2,9\nx,y,1\n", [("1", "2"), ("x", "y")]),
        ("x,y,1\n1,2,9\n", [("x", "y"), ("1", "2")]),
        ("u,v\nv,w\n", [("u", "v"), ("v", "w")]),
        ("node1 node2\nnode2 node3\n", [("node1", "node2"), ("node2", "node3")]),
        ("fir yew\nyew 1\n1 2\n", [("fir", "yew"), ("yew", "1"), ("1", "2")]),
        ("fir yew\n1 2\n2 fir\n", [("fir", "yew"), ("1", "2"), ("2", "fir")]),
        (
            "New York\tLa Paz\nLa Paz\tRome\n",
            [("New York", "La Paz"), ("La Paz", "Rome")],
        ),
        ('"La Paz" Rome\nRome "a ""b"""\n', [("La Paz", "Rome"), ("Rome", 'a "b"')]),
        ('src,dst\n"Doe, J",Apt #4\n', [("Doe, J", "Apt #4")]),
        ("src,dst\n'tis,Jones'\n", [("'tis", "Jones'")]),
        ('"#a","#b"\n"#b",Ærø\n', [("#a", "#b"), ("#b", "Ærø")]),
        ("source,target\n", []),
    ],
)
def test_ids_are_what_the_file_calls_the_nodes(read, content, edges):
    assert named(read, content) == edges


@pytest.mark.parametrize("last", ["5", "05", "x"])
def test_ids_in_many_chunks(read, monkeypatch, last):
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 200)
    ends = np.random.default_rng(0).integers(99, size=(400, 2)) * 10**11
    edges = [*(tuple(map(str, pair)) for pair in ends), ("0", last)]
    content = "".join(f"{u} {v} 0.05\n" for u, v in edges)
    ids = read(content, return_ids=True)[1]
    assert ids.dtype == (np.int64 if last == "5" else object)
    assert [*map(str, ids)] == [*dict.fromkeys(end for edge in edges for end in edge)]
    assert [(str(u), str(v)) for u, v in named(read, content)] == edges


def test_ids_with_the_other_arguments(read):
    assert named(read, "x,y\ny,y\n", undirected=True) == [
        ("x", "y"),
        ("y", "y"),
        ("y", "x"),
    ]
    graph, ids = read("50,70\n", return_ids=True, num_nodes=3)
    assert (graph.num_nodes, ids.tolist()) == (3, [50, 70])
    graph, (src, dst) = read("x,y\ny,y\n", return_ids=True, num_nodes=(2, 1))
    assert (pairs(graph), [*src], [*dst]) == ([(0, 0), (1, 0)], ["x", "y"], ["y"])
    with pytest.raises(ValueError, match="it has 2 nodes, but num_nodes allows only 1"):
        read("50,70\n", return_ids=True, num_nodes=1)
    with pytest.raises(ValueError, match="one set of nodes"):
        read("5,7\n", return_ids=True, num_nodes=(1, 1), undirected=True)
    with pytest.raises(TypeError, match="return_ids must be True or False"):
        read("0,1\n", return_ids="yes")


def test_ids_of_a_matrix_end_with_its_isolated_nodes(read, tmp_path):
    graph, ids = read(MTX + "pattern symmetric\n4 4 1\n4 2\n", return_ids=True)
    assert (pairs(graph), ids.tolist()) == ([(0, 1), (1, 0)], [4, 2, 1, 3])
    graph, (src, dst) = read(MTX + "pattern general\n2 3 1\n2 2\n", return_ids=True)
    assert (pairs(graph), [*src], [*dst]) == ([(0, 0)], [2, 1], [2, 1, 3])
    sparse = pytest.importorskip("scipy.sparse")
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(([1.0], ([2], [0])), (3, 3)))
    graph, ids = ef.read_graph(tmp_path / "a.npz", return_ids=True)
    assert (pairs(graph), ids.tolist()) == ([(0, 1)], [2, 0, 1])


@pytest.mark.parametrize(
    "content",
    [
        rows("{u},{v}\n"),
        "source,target\n" + rows("{u},{v}\n"),
        "0,1\n1,x\n",
        "0,-1\n",
        "x,y\n",
        f"0,{10**17}\n",
    ],
)
def test_a_refusal_points_to_return_ids(read, content):
    with pytest.raises(ValueError, match="pass return_ids=True"):
        read(content)
    assert read(content, return_ids=True)[0].num_edges > 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\ny,\n", "line 2: expected at least 2 columns"),
        ("x,y,1\n,y,1\ny,x,1\n", "line 2: a node id is missing"),
        ("x y\ny x\nLa Paz x\n", "line 3: .* quote names that hold ' '"),
        ("x,y\nx,1.23457E+17\n", "line 2: .* may have lost its last digits"),
        ("x,Müller\nx,Möller\n".encode("latin-1"), "line 1: .* is not in UTF-8"),
        ('"from" "to"\n"1" "x" "y"\n"2" "y" "z"\n', "line 1: .* may number the rows"),
        ("x\ny\n", "line 2: expected two node ids"),
    ],
)
def test_names_that_would_be_misread_are_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, return_ids=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tree,graft\n" + rows("{u},{v}\n"), "line 1 may be a header"),
        ("My little trees\n" + rows("{u} {v}\n"), "line 1 was read as a title"),
        (rows("{u},{v}\n") + "#fir,yew\n", "line 5 was read as a comment"),
        (rows("{u} shades {v}\n"), "third column may name nodes too"),
        ("a\tlikes\tb\nc\tlikes\td\n", "third column may name nodes too"),
        ("sp|P1|A,sp|P2|B\nsp|P2|B,sp|P3|C\n", "third column may name nodes too"),
        ("a b {'w': 1, 'c': 2}\nb c {'w': 1, 'c': 2}\n", "may be part of a name"),
        ("(0, 1) (0, 2)\n(0, 2) (1, 2)\n", "may be part of a name"),
        ("1,2\n2,NaN\n", "'NaN' looks like a missing id"),
        ("1,2\n#DIV/0!,2\n", "'#DIV/0!' looks like a missing id"),
        ("\xe9,x\nx,e\u0301\n", "look alike, but were read as two nodes"),
    ],
)
def test_names_that_may_be_misread_get_a_warning(read, content, message):
    with pytest.warns(UserWarning, match=message):
        read(content, return_ids=True)


@pytest.mark.parametrize(
    ("content", "message", "edges"),
    [
        ("0 1 2 4\n1 2 4 0\n", "an edge_index", [(0, 1), (1, 2)]),
        ("0,1,2\n1,2,0\n", "an edge_index", [(0, 1), (1, 2)]),
        (
            "0.0 9.0 5.0 5.0 70.0\n1.0 2.0 3.0 4.0 5.0\n",
            "an edge_index",
            [(0, 9), (1, 2)],
        ),
        ("0,1,1\n1,0,0\n1,0,0\n", "a dense adjacency", [(0, 1), (1, 0), (1, 0)]),
        ("0 2 0.5\n3 0 0\n0 7 0\n", "a dense adjacency", [(0, 2), (3, 0), (0, 7)]),
        (
            ",0,1,2\n0,0,1,1\n1,1,0,0\n2,1,0,0\n",
            "a dense adjacency",
            [(0, 1), (1, 0), (1, 0)],
        ),
        ("5 2\n0 1\n1 4\n", "line 1 looks like the counts", [(5, 2), (0, 1), (1, 4)]),
        (
            "# a\n3 2\n1 2 .5\n2 3 .5\n",
            "line 2 looks like the counts",
            [(3, 2), (1, 2), (2, 3)],
        ),
        ("3 4 1\n2 4 9\n", "line 1 looks like the counts", [(3, 4), (2, 4)]),
        (
            "70\t2001\n70\t900900\n",
            "sparse.*return_ids=True",
            [(70, 2001), (70, 900900)],
        ),
    ],
)
def test_what_may_mean_something_else_is_read_with_a_warning(
    read, content, message, edges
):
    with pytest.warns(UserWarning, match=f"graph: .*{message}") as caught:
        assert pairs(read(content)) == edges
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "content",
    [
        "0 1\n1 0\n",
        "0 1\n1 2\n2 0\n",
        "0 1 1\n1 2 1\n",
        "0 1 5\n1 2 7\n",
        "0 1 0.5\n1 2 1.5\n",
        "0 1 1 1300000000\n1 2 1 1300000009\n",
        "0 1 1\n1 2 1\n2 0 1\n",
        "0 1 2\n1 2 3\n2 3 4\n",
        "1 2 1 100\n2 3 1 200\n",
        "2 1\n1 2\n",
        "3 2\n0 1\n1 5\n",
        "source target\n5 2\n0 1\n1 4\n",
        "source,target,weight\n0,1,1\n1,0,0\n1,0,0\n",
        "# Nodes: 9000 Edges: 1\n0 8999\n",
    ],
)
def test_an_ordinary_edge_list_gets_no_warning(read, content):
    assert pairs(read(content))[-1] == tuple(
        map(int, content.splitlines()[-1].replace(",", " ").split()[:2])
    )


def test_konect_headers(read):
    bipartite = "% bip unweighted\n% 3 2 5\n1 1\n2 1\n2 4\n"
    graph = read(bipartite)
    assert (pairs(graph), graph.num_src, graph.num_dst) == (
        [(1, 1), (2, 1), (2, 4)],
        3,
        6,
    )
    graph, (src, dst) = read(bipartite, return_ids=True)
    assert (pairs(graph), [*src], [*dst]) == (
        [(0, 0), (1, 0), (1, 1)],
        [1, 2],
        [1, 4, 2, 3, 5],
    )
    graph = read("% bip positive\n1\t3\t7\n")
    assert (graph.num_src, graph.num_dst) == (2, 4)
    for undirected in (False, True):
        graph = read("% sym unweighted\n% 2 4 4\n1 2\n3 3\n", undirected=undirected)
        assert (pairs(graph), graph.num_nodes) == ([(1, 2), (3, 3), (2, 1)], 5)
    graph = read("% asym posweighted\n% 1 4 4\n1 2 0.5\n")
    assert (pairs(graph), graph.num_nodes) == ([(1, 2)], 5)
    assert read("% sym positive\n1 2\n2 1\n", num_nodes=9).num_edges == 4
    assert read("% sym links of my home\n1 2\n").num_edges == 1


@pytest.mark.parametrize(
    ("content", "options", "message", "edges"),
    [
        ("% asym unweighted\n% 2 2 2\n1 2\n", {}, "declares 2 edges .* lists 1", 1),
        ("% asym unweighted\n% 1 2 2\n1 7\n", {}, "ids up to 7", 1),
        ("% sym unweighted\n1 2\n2 1\n", {}, "both directions", 4),
        ("% bip unweighted\n1 2\n", {"undirected": True}, "header is ignored", 2),
        ("% sym unweighted\n1 2\n", {"num_nodes": (2, 3)}, "header is ignored", 1),
    ],
)
def test_a_konect_header_that_is_contradicted(read, content, options, message, edges):
    with pytest.warns(UserWarning, match=message):
        assert read(content, **options).num_edges == edges


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("pattern symmetric\n%4 4 1\n3 1\n", [(2, 0), (0, 2)]),
        ("integer general\n% by hand\n% 4 4 2\n4 4 7\n1 2 9\n", [(3, 3), (0, 1)]),
        ("real general\n%4 4 1\n1 2 0.5\n", [(0, 1)]),
        ("pattern general\n%4 4 0\n", []),
        ("pattern general\n% 2024 1 31\n4 4 1\n1 2\n", [(0, 1)]),
        ("unsigned-integer general\n4 4 1\n1 2 7\n", [(0, 1)]),
    ],
)
def test_matrix_market_as_others_write_it(read, content, edges):
    graph = read(MTX + content)
    assert (pairs(graph), graph.num_nodes) == (edges, 4)
