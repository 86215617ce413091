"""edgefold-bench attention against the real DGL and PyG."""

import json

from edgefold_bench._cli import main


def test_every_form_of_both_peers_is_right(tmp_path):
    """A broken form would flatter edgefold."""
    path = tmp_path / "results.json"
    flags = ["--quick", "--thorough", "--shapes", "2x3", "--json", str(path)]
    assert main(["attention", *flags]) == 0
    report = json.loads(path.read_text())
    assert report["missing_peers"] == {}
    assert len(report["cells"]) == 3
    for cell in report["cells"]:
        peers = cell["peers"]
        assert peers["dgl"]["failed_forms"] == peers["pyg"]["failed_forms"] == {}
        assert len(peers["dgl"]["seconds_by_form"]) == 2
        assert len(peers["pyg"]["seconds_by_form"]) == 3
