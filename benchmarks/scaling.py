"""CPU seconds and peak memory of each feature, at a usual size and at ten times that.

Each figure comes from a process of its own, on one thread. The images are simulated.
"""

import argparse
import io
import os
import time
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from agent_speed import write_images
from PIL import Image
from speed import alone

from atari_cl import cli
from atari_cl.core.importance import estimate
from atari_cl.runs import checkpoints
from atari_cl.runs.games import Games
from atari_cl.runs.plan import make_plan

CPU = torch.device("cpu")
PNGS = 6000


@contextmanager
def games(names, **settings):
    plan = make_plan(names, "finetune", "standard", settings=settings)
    with closing(Games(plan.build(CPU), plan.tasks, "auto")) as work, work.on_task(0):
        yield work


def command(words):
    with redirect_stdout(io.StringIO()):
        assert cli.main(words.split()) == 0


# Each feature prepares, yields its name, does what is timed, and yields again.


def training(size, folder):
    yield "run: 4,096 steps of Gopher"
    options = f"--steps {4096 * size} --evals 1 --episodes 1 --set max_frames=400"
    command(f"run Gopher --agent finetune {options} --out {folder}/run")
    yield


def images(size, folder):
    write_images(folder / "images.npz", 10 * size)
    yield "run: EWC on two tasks of 575 images, 2 epochs"
    data = f"--data {folder}/images.npz --set tasks=2"
    command(f"run split --agent ewc {data} --epochs 2 --out {folder}/run")
    yield


def importance(estimator):
    def feature(size, folder):
        with games("Gopher", importance_rollouts=size) as work:
            model, (phase,) = work.model, work.model.method.phases(0)
            with model._in_phase(phase, starting=True):
                yield f"{estimator or 'play alone'}: 1,024 fresh frames"
                if estimator:
                    model._call(lambda data: estimate(estimator, phase.net, data))
                else:
                    model._call(lambda data: sum(1 for _ in data(64)))
                yield

    return feature


def evaluation(size, folder):
    with games("Gopher,StarGunner", episodes=2 * size) as work:
        yield "evaluation: 2 episodes of two games"
        work.evaluator({task: work.model.method.predictor(task) for task in range(2)}, 0)
        yield


def checkpoint(size, folder):
    plan = make_plan("Gopher,Boxing", "clear", settings={"memory": 1000 * size})
    state = plan.build(CPU).state_dict()
    yield "checkpoint: CLEAR with 1,000 frames, saved and read"
    checkpoints.save_checkpoint(folder, checkpoints.snapshot({"method": state}))
    checkpoints.latest_checkpoint(folder)
    yield


def write_pngs(folder, count):
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / "images" / f"class-{number % 20}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(path, compress_level=1)


def loading(cached):
    def feature(size, folder):
        write_pngs(folder, PNGS * size)
        for turn in range(1 + cached):
            if turn == cached:
                yield f"loading: {PNGS:,} PNG files{', again' * cached}"
            plan = make_plan("split", "finetune", settings={"tasks": 2}, data=folder / "images")
            plan.tasks.benchmark.samples([0, 1], "train", CPU, None)
        yield

    return feature


def pillow(size, folder):
    write_pngs(folder, PNGS * size)
    yield "Pillow alone on those"
    np.stack([np.asarray(Image.open(path)) for path in folder.glob("images/*/*")])
    yield


def dry_run(size, folder):
    grid = 'sequences = ["atari-1", "atari-2", "atari-3"]\n'
    grid += f'agents = ["finetune", "ewc", "mas", "afec-ewc", "afec-mas"]\nseeds = {5 * size}'
    (folder / "study.toml").write_text(grid)
    yield "study --dry-run: 75 runs"
    command(f"study {folder}/study.toml --dry-run --out {folder}/runs")
    yield


FEATURES = {
    "training": training,
    "images": images,
    "play": importance(None),
    **{name: importance(name) for name in ("fisher", "sensitivity", "paper-ewc", "paper-mas")},
    "evaluation": evaluation,
    "checkpoint": checkpoint,
    "loading": loading(cached=False),
    "cached": loading(cached=True),
    "pillow": pillow,
    "dry-run": dry_run,
}


def timed(name, size):
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch, closing(FEATURES[name](size, Path(scratch))) as feature:
        os.environ["ATARI_CL_DATA"] = f"{scratch}/cache"
        title, started = next(feature), time.process_time()
        next(feature)
        return title, time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", help=f"any of {', '.join(FEATURES)}; all by default")
    for name in parser.parse_args().features or FEATURES:
        cells = [alone(timed, name, size) for size in (1, 10)]
        figures = (f"{seconds:7.2f} s {memory:5.2f} GB" for (_, seconds), memory in cells)
        print(f"{cells[0][0][0]:<54}", *figures, flush=True)
