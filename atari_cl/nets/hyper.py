"""A network that writes another's weights, a chunk at a time (von Oswald et al., 2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from atari_cl.core.net import full_precision
from atari_cl.nets.dense import Dense

# The authors' sizes for a small CNN on CIFAR.
TASK_EMBEDDING, CHUNK_EMBEDDING = 48, 80
HIDDEN = (100, 150, 200)


class Hypernetwork(nn.Module):
    """From task embeddings to `size` numbers each. They all start at zero."""

    def __init__(self, size: int, chunks: int) -> None:
        super().__init__()
        self.size = size
        self.chunks = nn.Parameter(torch.randn(chunks, CHUNK_EMBEDDING))
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise([TASK_EMBEDDING + CHUNK_EMBEDDING, *HIDDEN]):
            self.layers += nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())
        self.output = Dense(HIDDEN[-1], -(-size // chunks), bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, embeddings: Tensor) -> Tensor:
        tasks = embeddings[:, None].expand(-1, len(self.chunks), -1)
        pairs = torch.cat([tasks, self.chunks.expand(len(embeddings), -1, -1)], dim=2)
        with full_precision(pairs):  # bf16 would round away the changes that the penalty measures
            return self.output(self.layers(pairs)).flatten(1)[:, : self.size]
