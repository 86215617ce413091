"""DGL's NeighborSampler and SAGEConv."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dgl
import dgl.nn
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._training.network import load
from .task import BlockIds, Contender, Task


class Peer:
    def __init__(self, task: Task) -> None:
        self._task = task

    def forms(self, op: str) -> dict[str, Callable[[], Contender]]:
        return {
            f"{'fused' if fused else 'unfused'}, {name}": partial(
                _Form, self._task, fused, getattr(torch, name)
            )
            for fused in (True, False)
            for name in ("int32", "int64")
            # DGL 2.3 hangs in the backward pass of the second step on such blocks.
            if (op, fused, name) != ("step", True, "int32")
        }


class _Form:
    def __init__(self, task: Task, fused: bool, ids: torch.dtype) -> None:
        self._task, self._ids, edges = task, ids, task.edges
        ends = tuple(torch.from_numpy(x).to(ids) for x in (edges.src, edges.dst))
        self._graph = dgl.graph(ends, num_nodes=edges.num_nodes)
        self._graph.create_formats_()
        self._sampler = dgl.dataloading.NeighborSampler(task.fanouts, fused=fused)

    def sample(self, nodes: Tensor) -> Sequence[Any]:
        blocks: list[Any] = self._sampler.sample_blocks(
            self._graph, nodes.to(self._ids)
        )[2]
        return blocks

    def ids_of(self, block: Any) -> BlockIds:
        ids = block.srcdata[dgl.NID], block.dstdata[dgl.NID], block.edata[dgl.EID]
        return BlockIds(*(x.long() for x in (*block.edges(), *ids)))

    def network(self) -> nn.Module:
        layers = _Network()
        for weights in self._task.weights():
            layers.append(conv := dgl.nn.SAGEConv(*weights.sizes, "mean"))
            load(
                conv,
                {"fc_neigh.weight": weights.neighbours, "fc_self.weight": weights.own},
            )
        return layers


class _Network(nn.ModuleList):
    def forward(self, blocks: Sequence[Any], features: Tensor) -> Tensor:
        x: Tensor = self[0](
            blocks[0], features.index_select(0, blocks[0].srcdata[dgl.NID])
        )
        for layer, block in zip([*self][1:], blocks[1:]):
            x = layer(block, F.relu(x))
        return x
