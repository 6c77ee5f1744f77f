"""`gpu-check`: is this GPU right, and how fast? Needs no network, and writes one JSON file."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from atari_cl.checks.rates import game_agents, our_rounds, rate, stock_rounds
from atari_cl.core.hardware import choose_device, describe
from atari_cl.errors import InputError, Interrupted
from atari_cl.runs import checkpoints
from atari_cl.runs.plan import make_plan
from atari_cl.runs.run import run

PAIR = "Breakout,Pong"
SMALL = {
    "steps": 128,
    "n_envs": 2,
    "n_steps": 16,
    "batch_size": 16,
    "evals": 1,
    "episodes": 2,
    "max_frames": 80,
    "importance_rollouts": 1,
    "precision": "fp32",
    "checkpoint_seconds": 0,
}
MAX_GAP = 0.1  # between the devices' weights, as a share of how far training moved them
LEARNER = "KungFuMaster"
LEARNING = {"steps": 100_000, "evals": 4, "episodes": 6}


def gpu_check(out: str | Path = "gpu-check.json", device: str = "cuda", seconds: float = 5) -> bool:
    """Return whether every check passed. `seconds` is how long each speed is measured."""
    path, place = Path(out), choose_device(device)
    if path.exists():
        raise InputError(f"{path} exists; choose another --out")
    results: dict[str, Any] = {
        "hardware": describe(place),
        "torch": torch.__version__,
        "checks": [],
    }
    with TemporaryDirectory() as scratch, _warnings() as warned:
        for name, value, passed in _checks(Path(scratch), device, seconds):
            passed = passed and not warned.buffer  # a CUDA graph that was given up warns
            said = [entry.getMessage() for entry in warned.buffer]
            warned.flush()
            print("ok  " if passed else "FAIL", name, value, *said, flush=True)
            results["checks"].append(
                {"name": name, "value": value, "passed": passed, "warnings": said}
            )
            path.write_text(json.dumps(results, indent=2) + "\n")
    return all(check["passed"] for check in results["checks"])


def _checks(scratch: Path, device: str, seconds: float) -> Iterator[tuple[str, Any, bool]]:
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for agent in game_agents():
            _train(scratch / agent / "cpu", agent, ["cpu"])
            routes = {
                "agrees with the CPU": [device],
                "resumes across devices": [device, "cpu", device],
            }
            for name, devices in list(routes.items())[: 2 if agent == "afec-ewc" else 1]:
                _train(scratch / agent / name, agent, devices)
                gap = _gap(agent, scratch / agent / "cpu", scratch / agent / name)
                yield f"{agent} {name}, gap", round(gap, 5), gap < MAX_GAP

    folder = run(
        LEARNER, "finetune", out=scratch / "curve", device=device, settings=LEARNING, quiet=True
    )
    curve = pd.read_csv(folder / "evaluations.csv").groupby("step").score.mean().round()
    yield f"{LEARNER} score by step", curve.to_dict(), bool(curve.iloc[-1] > 2 * curve.iloc[0])

    for protocol, agent in ("standard", "finetune"), ("paper", "ewc"), ("paper", "afec-ewc"):
        with our_rounds("Breakout", agent, device, protocol) as rounds:
            yield f"{agent} under {protocol}, steps/s", round(rate(rounds, seconds)), True
    with stock_rounds("Breakout", device) as rounds:
        yield "stock SB3 under standard, steps/s", round(rate(rounds, seconds)), True


def _train(folder: Path, agent: str, devices: list[str]) -> None:
    """Train with an equal share of the steps on each device in turn."""
    settings: dict[str, Any] = dict(SMALL)
    own = make_plan(PAIR, agent).recipe.settings
    if own.get("estimator") == "fisher":
        settings["estimator"] = "summed-fisher"  # the devices would draw different actions
    if "memory" in own:
        settings["memory"] = 1  # or different frames
    for index, device in enumerate(devices, 1):
        limit = 2 * settings["steps"] * index / len(devices)

        def until(variables: dict[str, Any], _: object, limit: float = limit) -> bool:
            return bool(variables["self"].num_timesteps <= limit)

        with suppress(Interrupted):
            run(
                PAIR,
                agent,
                out=folder,
                device=device,
                settings=settings,
                callback=until,
                quiet=True,
            )  # type: ignore[arg-type]


def _gap(agent: str, reference: Path, other: Path) -> float:
    method = make_plan(PAIR, agent).build(torch.device("cpu"))

    def flat(state: dict[str, Tensor]) -> Tensor:
        return torch.cat([state[name].flatten() for name, _ in method.named_parameters()])

    expected, found = (
        flat(checkpoints.read(folder / checkpoints.CHECKPOINT)["model"]["method"])
        for folder in (reference, other)
    )
    return float((found - expected).norm() / (expected - flat(method.state_dict())).norm())


@contextmanager
def _warnings() -> Iterator[BufferingHandler]:
    handler, logger = BufferingHandler(10_000), logging.getLogger("atari_cl.core.capture")
    logger.addHandler(handler)
    try:
        yield handler
    finally:
        logger.removeHandler(handler)
