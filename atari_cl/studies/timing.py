"""How fast this machine's CPU scores and learns images, from a few small batches."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch

from atari_cl.core import hardware
from atari_cl.nets.classifier import ClassifierMaker

MAX_BATCH = 64
MAX_VALUES = 2**20  # in a batch, so that large images take seconds and not minutes
REPEATS = 3  # the first also warms up


class ImageBatches(NamedTuple):
    network: str
    shape: tuple[int, ...]
    size: int
    precision: str


@cache
def images_per_second(batches: ImageBatches) -> tuple[float, float, str]:
    """Scored and learnt on one thread, and in which precision."""
    network, shape, batch_size, precision = batches
    cpu = torch.device("cpu")
    net = ClassifierMaker(shape, [2], network, False, None, 0, cpu)().on(0)
    precision = hardware.best_precision(cpu, net) if precision == "auto" else precision
    count = max(2, min(batch_size, MAX_BATCH, MAX_VALUES // torch.Size(shape).numel()))
    x = torch.ones(count, *shape).contiguous(memory_format=torch.channels_last)

    def forward() -> torch.Tensor:
        with hardware.mixed_precision(cpu, hardware.PRECISIONS[precision]):
            return net(x).logits.sum()

    hardware.keep_freed_memory()
    with hardware.thread_limit(1), torch.random.fork_rng([]):
        learning = _seconds(lambda: forward().backward())
        net.eval()
        scoring = _seconds(torch.no_grad()(forward))
    return count / scoring, count / learning, precision


def _seconds(work: Callable[[], object]) -> float:
    """Of the thread's own time, which other processes do not add to."""
    times = []
    for _ in range(REPEATS):
        started = time.thread_time()
        work()
        times.append(time.thread_time() - started)
    return min(times)
