"""Stored frames of earlier tasks, with what a network made of them when their task ended."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from math import ceil
from typing import NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from atari_cl.core.buffers import Buffers
from atari_cl.core.importance import CHUNK, evaluation_mode
from atari_cl.core.method import Data, Method, Phase
from atari_cl.core.net import MultiHeadNet, Net, Output
from atari_cl.errors import InputError, check_fits_memory

COPIES = 3  # a run holds snapshots of its state too


class MemorySettings(Method.Settings):
    memory: PositiveInt = 6000
    replay: float = Field(0.5, gt=0, le=8)  # stored frames per new one


class Rehearsal(NamedTuple):
    output: Output  # of the new task's head, on the new inputs
    policy_errors: list[Tensor]  # by old task: KL(stored ‖ now), up to a constant
    value_errors: list[Tensor]  # by old task: the mean of (V − stored)². Images have none


class FrameMemory(nn.Module):
    """At most `capacity` frames or images, shared evenly by every task but the last."""

    def __init__(self, net: MultiHeadNet, shape: Sequence[int], capacity: int) -> None:
        super().__init__()
        heads = [net.head(task) for task in range(len(net.heads) - 1)]
        self.places = capacity // max(1, len(heads))
        if not self.places:
            raise InputError(f"memory = {capacity} leaves no frame for each of {len(heads)} tasks")
        frame = net.trunk.arrange(torch.zeros(1, *shape, dtype=net.trunk.input_dtype))[0]
        check_fits_memory(f"memory = {capacity}", COPIES * capacity * frame.nbytes)
        self.frames = Buffers(frame.new_zeros(self.places, *frame.shape) for _ in heads)
        self.logits = Buffers(torch.zeros(self.places, head.logits.out_features) for head in heads)
        self.values = nn.Buffer(torch.zeros(len(heads), self.places))
        self.epochs = nn.Buffer(torch.zeros(len(heads), dtype=torch.long))

    def filled_by(self, phase: Phase, task: int, net: Net) -> Phase:
        """`phase`, keeping some of its frames, and at its end `net`'s outputs on them."""
        if task == len(self.epochs):  # nothing comes after it
            return phase
        collect, label = partial(self._collect, task), partial(self._label, task, net)
        return replace(phase, after_epoch=collect, end=label, end_reads_data=False)

    def rehearse(self, net: MultiHeadNet, task: int, x: Tensor, ratio: float) -> Rehearsal:
        """One pass of `net` over `x` and `ratio` times as many frames of the tasks before."""
        each = ceil(ratio * len(x) / max(1, task))
        drawn = torch.randint(self.places, (task, each), device=x.device)
        stored = [self.frames[old].index_select(0, places) for old, places in enumerate(drawn)]
        features = net.trunk(torch.cat([x, *stored]) if stored else x)
        new, *olds = features.split([len(x), *[each] * task])
        rehearsal = Rehearsal(net.head(task)(new), [], [])
        for old, places in enumerate(drawn):
            head = net.head(old)
            now = head(olds[old])
            rehearsal.policy_errors.append(
                head.distillation(now.logits, self.logits[old][places], 1)
            )
            if now.value is not None:
                rehearsal.value_errors.append(
                    functional.mse_loss(now.value, self.values[old][places])
                )
        return rehearsal

    def _collect(self, task: int, data: Data, rate: float) -> None:
        """A reservoir over epochs: the nth takes each place with chance 1/n, favouring none."""
        self.epochs[task] += 1
        frames = self.frames[task]
        renewed = (torch.rand(self.places) < 1 / int(self.epochs[task])).nonzero()[:, 0]
        batches = chain.from_iterable(map(data, repeat(min(CHUNK, len(renewed)))))
        while len(renewed):
            new = next(batches).x[: len(renewed)]
            frames[renewed[: len(new)]], renewed = new, renewed[len(new) :]

    @torch.no_grad()
    def _label(self, task: int, net: Net, data: Data) -> None:
        with evaluation_mode(net):
            for start in range(0, self.places, CHUNK):
                part = slice(start, start + CHUNK)
                output = net(self.frames[task][part])
                self.logits[task][part] = output.logits
                if output.value is not None:
                    self.values[task, part] = output.value
