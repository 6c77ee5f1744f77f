"""Lateral connections: a trunk that reads frozen ones, and the cells that it reads them through.

A cell takes a stage's own features and the frozen ones, and returns their sum after some change to
the latter. On a map, each linear layer here is a 1×1 convolution.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from atari_cl.core.net import Trunk

Initialiser = Literal["kaiming-normal", "xavier-normal", "orthogonal"]
INITIALISERS: dict[Initialiser, Callable[[Tensor], Tensor]] = {
    "kaiming-normal": nn.init.kaiming_normal_,
    "xavier-normal": nn.init.xavier_normal_,
    "orthogonal": nn.init.orthogonal_,
}
GATE_MOMENTUM = 0.1  # of its running mean, as for batch norm's statistics


class TransferCell(nn.Module):
    """Adds gated long-term features to the short-term ones (Peng et al., Eqs. 3 to 5)."""

    def __init__(
        self, width: int, gate_init: float | Initialiser, batch_norm: bool = False
    ) -> None:
        super().__init__()
        reach = int(math.log2(width) + 1) // 2 // 2  # ECA's rule for its kernel, 2 reach + 1
        self.attention = nn.Conv1d(1, 1, 2 * reach + 1, padding=reach, bias=False)
        self.projection = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(2 * width, width)  # both embeddings of Eq. 4, side by side
        for embedding in self.gate.weight.data.chunk(2, dim=1):
            if isinstance(gate_init, str):
                embedding.copy_(INITIALISERS[gate_init](torch.empty(width, width)))
            else:
                embedding.fill_(gate_init)
        nn.init.zeros_(self.gate.bias)
        self.norm = nn.BatchNorm1d(width) if batch_norm else nn.Identity()
        self.running_gate = nn.Buffer(torch.zeros(2))  # a weighted sum, and its total weight

    def forward(self, short: Tensor, long: Tensor) -> Tensor:
        shape = short.movedim(1, -1).shape
        short, long = (x.movedim(1, -1).reshape(shape[0], -1, shape[-1]) for x in (short, long))
        # Not `mean`, which on a CPU first copies a bf16 map to fp32.
        pooled_short, pooled_long = (x.sum(1, keepdim=True) / x.shape[1] for x in (short, long))
        recalled = self.projection(long * self.attention(pooled_long).sigmoid()).relu()
        gate = self.gate(torch.cat([pooled_long, pooled_short], dim=2)).sigmoid()
        if self.training:
            mean = gate.detach().mean(dtype=self.running_gate.dtype)
            self.running_gate.lerp_(torch.stack([mean, torch.ones_like(mean)]), GATE_MOMENTUM)
        joined = torch.addcmul(short, gate, recalled)
        return self.norm(joined.flatten(0, 1)).view(shape).movedim(-1, 1)

    def mean_gate(self) -> float | None:
        """Over the latest training batches, if there were any."""
        total, weight = self.running_gate.tolist()
        return total / weight if weight else None


class Direct(nn.Module):
    """Adds the frozen features as they are."""

    def recall(self, long: Tensor) -> Tensor:
        """What to add, from features whose channels come last."""
        return long

    def forward(self, short: Tensor, long: Tensor) -> Tensor:
        return short + self.recall(long.movedim(1, -1)).movedim(-1, 1)


class Matrix(Direct):
    """Adds U long (Rusu et al., Eq. 1)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.matrix = nn.Linear(width, width, bias=False)

    def recall(self, long: Tensor) -> Tensor:
        return self.matrix(long)


class ColumnAdapter(Direct):
    """Adds U ReLU(V α long), with one α for each of the `columns` read (Rusu et al., Eq. 2)."""

    def __init__(self, width: int, columns: int) -> None:
        super().__init__()
        self.inner = nn.Linear(columns * width, width, bias=False)
        self.outer = nn.Linear(width, width, bias=False)
        self.scale = nn.Parameter(torch.empty(columns, 1).uniform_(0, 0.1))

    def recall(self, long: Tensor) -> Tensor:
        # Scaling V, not the maps, spares a pass over them and their whole gradient.
        scaled = self.inner.weight.unflatten(1, (len(self.scale), -1)) * self.scale
        return self.outer(functional.linear(long, scaled.flatten(1)).relu_())


class Adapter(Direct):
    """Adds α ⊙ U ReLU(V long + c) (Schwarz et al., Eq. 1)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = nn.Linear(width, width)
        self.outer = nn.Linear(width, width, bias=False)
        self.gate = nn.Parameter(torch.empty(width).uniform_(0, 0.1))

    def recall(self, long: Tensor) -> Tensor:
        recalled = self.outer(self.inner(long).relu())
        return self.gate.to(recalled.dtype) * recalled


class LateralTrunk(Trunk):
    """The last of `columns`. After each stage, a column's cell joins in all the columns before it.

    `cells` has those of the second column, then the third's, and so on.
    """

    def __init__(self, columns: Sequence[Trunk], cells: Iterable[nn.Module]) -> None:
        *earlier, own = columns
        super().__init__(list(own.stages), own.widths, own.top)
        self.earlier: Any = nn.ModuleList(earlier)
        self.cells: Any = nn.ModuleList(cells)

    def arrange(self, observations: Tensor) -> Tensor:
        return self.earlier[0].arrange(observations)

    def activations(self, x: Tensor) -> Iterator[Tensor]:
        columns = [x] * (len(self.earlier) + 1)
        by_depth = zip(*(trunk.stages for trunk in [*self.earlier, self]), strict=True)
        for stages, cells in zip(by_depth, zip(*self.cells, strict=True), strict=True):
            columns = [stage(x) for stage, x in zip(stages, columns, strict=True)]
            for index, cell in enumerate(cells, 1):
                earlier = torch.cat(columns[:index], dim=1) if index > 1 else columns[0]
                columns[index] = cell(columns[index], earlier)
            yield columns[-1]
