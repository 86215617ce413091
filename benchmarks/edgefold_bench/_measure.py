"""Measures ops, or attentions, on one graph."""

from collections.abc import Mapping
from functools import partial

from ._contest import MODEL_EDGES, Effort, Standings, contest, lack_of_memory
from ._edgefold import Edgefold
from ._graphs import EdgeList, power_law_graph
from ._peers import MakePeer
from ._problem import Inputs, Problem
from ._reference import Reference, Regions, Solve
from ._results import Json
from ._timing import timed


class GraphBenchmark:
    """A graph and a model of it, prepared once for each contender."""

    def __init__(
        self,
        edges: EdgeList,
        peers: Mapping[str, MakePeer],
        solve: Solve,
        effort: Effort,
        *,
        framework: str = "torch",
        device: str = "cpu",
        shuffle: bool = False,
    ) -> None:
        self._solve, self._effort = solve, effort
        self._framework, self._device = framework, device
        self._edges = edges.shuffled() if shuffle else edges
        self._ours = Edgefold(self._edges, device)
        self._preparation = {"edgefold": self._ours.preparation_seconds}
        self._peers = {}
        for name, make in peers.items():
            self._peers[name], seconds = timed(
                partial(make, self._edges, device), device
            )
            steps = getattr(
                self._peers[name], "preparation_seconds", {"build": seconds}
            )
            self._preparation[name] = steps
        # On a GPU, a model's times would be those of the launches alone.
        needs_model = device == "cpu" and edges.num_edges > 2 * MODEL_EDGES
        model = edges.scale_model(MODEL_EDGES)
        self._model = model.shuffled() if shuffle else model
        self._model_peers = {
            name: make(self._model, device)
            for name, make in peers.items()
            if needs_model
        }
        self._regions = Regions(self._edges, effort.thorough)
        self._inputs = self._model_inputs = Inputs(self._edges, ())
        self._last_op = ""
        self._standings: dict[tuple[str, str, bool], Standings] = {}

    @staticmethod
    def warm_up(peers: Mapping[str, MakePeer], device: str = "cpu") -> None:
        """Runs each library once, so that its loading is not timed as preparation."""
        edges = power_law_graph(100, 500)
        for make in (Edgefold, *peers.values()):
            make(edges, device)

    def describe(self) -> Json:
        return {**self._edges.describe(), "preparation_seconds": self._preparation}

    def problem(
        self, op: str, features: tuple[int, ...], dtype: str, backward: bool
    ) -> Problem:
        """Consecutive problems of the same shape and type share their inputs."""
        if (features, dtype) != (self._inputs.features, self._inputs.dtype):
            self._inputs = Inputs(self._edges, features, dtype, self._device)
            self._model_inputs = Inputs(self._model, features, dtype, self._device)
        elif op != self._last_op:
            self._inputs.forget_edge_data()
        self._last_op = op
        return Problem(op, self._inputs, backward)

    def cell(self, problem: Problem) -> Json:
        """Raises WrongResultError if edgefold is wrong, and MemoryError if it cannot fit."""
        if reason := lack_of_memory(problem.input_bytes + problem.output_bytes):
            raise MemoryError(reason)
        reference = Reference(problem, self._regions, self._solve)
        ours = self._ours.call(problem, self._framework)
        forms = {name: peer.forms(problem) for name, peer in self._peers.items()}
        if self._device != "cpu":
            from ._gpu import contest as on_gpu  # Only a GPU run may need PyTorch.

            return on_gpu.contest(problem, ours, forms, reference, self._effort)
        small = Problem(problem.op, self._model_inputs, problem.backward)
        return contest(
            ours,
            forms,
            reference.check,
            self._effort,
            {name: peer.forms(small) for name, peer in self._model_peers.items()},
            partial(reference.check, of_a_peer=True),
            self._standings.setdefault(
                (problem.op, problem.inputs.dtype, problem.backward), {}
            ),
        ).to_json()
