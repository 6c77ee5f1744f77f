"""Total training steps per second of a local study, beside stock SB3 on the same cores.

python benchmarks/study_speed.py               the comparison
python benchmarks/study_speed.py --rates cpu   rows for the table in atari_cl/studies/estimate.py
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier
from typing import Any

import atari_cl
from atari_cl.records.run import RunRecord, find_runs, read_run
from atari_cl.studies import machine

GAME = "StarGunner"
ROLLOUT = 1024
STUDY_ROLLOUTS = 20
RATE_STEPS = {"mini": 16 * ROLLOUT, "standard": 16 * ROLLOUT, "paper": 8 * ROLLOUT}
STOCK_SECONDS = 10
TARGET = 4


@dataclass(frozen=True)
class StudySpeed:
    """Training steps per second, summed over processes."""

    cores: int
    training: float  # over the seconds that the runs' records give to training and checkpoints
    wall_clock: float  # over the whole call, with start-up and two short evaluations
    stock: dict[str, float]  # by its use of the cores; start-up and warm-up are left out

    def __str__(self) -> str:
        best = max(self.stock.values())
        rows = {f"stock SB3, {use}": rate for use, rate in self.stock.items()}
        rows |= {"study, training": self.training, "study, wall-clock": self.wall_clock}
        lines = [f"{n:<42}{rate:>8,.0f} steps/s {rate / best:>6.2f}×" for n, rate in rows.items()]
        return "\n".join([f"{GAME} on {self.cores} cores; the target is {TARGET}×", *lines])


def study_speed() -> StudySpeed:
    cores = machine.usable_cores()
    settings = {"steps": STUDY_ROLLOUTS * ROLLOUT, "episodes": 1}
    started = time.perf_counter()
    records = _packed_study("standard", "cpu", cores, settings)
    wall_clock = sum(record.step for record in records) / (time.perf_counter() - started)
    training = sum(
        record.step / (record.phases["train"].seconds + record.phases["checkpoint"].seconds)
        for record in records
    )
    stock = {
        f"one process of {cores} threads": _stock_total(1, cores),
        f"{cores} processes of one thread": _stock_total(cores, 1),
    }
    return StudySpeed(cores, training, wall_clock, stock)


def print_rates(device: str) -> None:
    """Evaluation only plays; what training takes beyond that is its updates."""
    on_gpu = device != "cpu"
    runs = machine.runs_at_once(int(on_gpu), threads=1, memory_per_run=4 * 10**9)
    for protocol, steps in RATE_STEPS.items():
        settings = {"steps": steps * (20 if on_gpu else 1), "n_epochs": 4, "max_frames": 8000}
        records = _packed_study(protocol, "cuda:0" if on_gpu else "cpu", runs, settings)
        playing, training = (
            sum(record.phases[name].seconds for record in records)
            / sum(record.phases[name].steps for record in records)
            for name in ("evaluation", "train")
        )
        first = records[0]
        learning = first.settings["n_epochs"] / (training - playing)
        hardware = f"{first.starts[0].hardware}, {first.precision}, {runs} runs at once"
        key = (device, first.settings["network"])
        print(f"{key}: Rate({1 / playing:.0f}, {learning:.0f}, {hardware!r}),")


def _packed_study(
    protocol: str, device: str, runs: int, settings: Mapping[str, Any]
) -> list[RunRecord]:
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch, "speed.toml"), Path(scratch, "runs")
        file.write_text(
            f'sequences = "{GAME}"\nagents = "finetune"\nprotocol = "{protocol}"\nseeds = {runs}\n'
        )
        settings = {"evals": 1, **settings}
        atari_cl.study(file, out=out, jobs=runs, device=device, settings=settings, quiet=True)
        return [read_run(folder) for folder in find_runs([out])]


def _stock_total(processes: int, threads: int) -> float:
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(processes, spawn) as pool:
        ready = manager.Barrier(processes)
        rates = [pool.submit(_stock_rate, threads, ready) for _ in range(processes)]
        return sum(rate.result() for rate in rates)


def _stock_rate(threads: int, ready: Barrier) -> float:
    import torch

    from atari_cl.checks.rates import rate, stock_rounds

    torch.set_num_threads(threads)
    with stock_rounds(GAME, "cpu") as rounds:
        ready.wait(timeout=300)
        return rate(rounds, STOCK_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rates", choices=["cpu", "cuda"])
    if device := parser.parse_args().rates:
        print_rates(device)
    else:
        print(study_speed())
