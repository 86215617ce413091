"""edgefold's sampler, and GraphSAGE as its example has it."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

import edgefold as ef

from .._training.network import Weights, load
from .task import BlockIds, Task


class Edgefold:
    def __init__(self, task: Task) -> None:
        self._task, edges = task, task.edges
        self._graph = ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes)

    def sample(self, nodes: Tensor) -> list[ef.SampledBlock]:
        return ef.sample_neighbors(self._graph, nodes, self._task.fanouts)

    def ids_of(self, block: ef.SampledBlock) -> BlockIds:
        src, dst = block.graph.edges(like=block.src_ids)
        return BlockIds(src, dst, block.src_ids, block.dst_ids, block.edge_ids)

    def network(self) -> nn.Module:
        return _Network([*map(_Layer, self._task.weights())])


class _Layer(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.own = nn.Linear(*weights.sizes)
        self.neighbours = nn.Linear(*weights.sizes, bias=False)
        load(self, {"own.weight": weights.own, "neighbours.weight": weights.neighbours})

    def forward(self, own: Tensor, mean: Tensor) -> Tensor:
        out: Tensor = self.own(own) + self.neighbours(mean)
        return out


class _Network(nn.ModuleList):
    def forward(self, blocks: Sequence[ef.SampledBlock], features: Tensor) -> Tensor:
        # The first layer reads the sources' rows where they are, through a map.
        graph, src_ids, dst_ids, _ = blocks[0]
        mean = ef.fold("mean", graph, ef.src(features, src_ids))
        x: Tensor = self[0](features.index_select(0, dst_ids), mean)
        for layer, block in zip([*self][1:], blocks[1:]):
            x = F.relu(x)
            x = layer(x[: block.graph.num_dst], ef.ops.copy_u_mean(block.graph, x))
        return x
