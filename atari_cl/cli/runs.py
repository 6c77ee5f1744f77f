"""`atari-cl run`, `evaluate`, `play`, `list` and `gpu-check`."""

import csv
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from typer import Argument, Exit, Option

import atari_cl
from atari_cl.records.evaluations import VIEWS, WITHOUT_IDENTITY
from atari_cl.records.presets import FOLDERS, descriptions
from atari_cl.records.settings import parse_assignments

RunDir = Annotated[Path, Argument(metavar="RUN_DIR", help="A run's folder.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]
Episodes = Annotated[str | None, Option(metavar="N", help="Episodes per game and evaluation.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
After = Annotated[
    str | None, Option(metavar="TASK", help="Use the weights from the end of this task.")
]
Data = Annotated[
    Path | None, Option(metavar="PATH", help="Images: an official archive, class folders or .npz.")
]
Imports = Annotated[
    list[str] | None,
    Option("--import", metavar="MODULE", help="A module that registers the run's environments."),
]


def run(
    sequence: Annotated[
        str, Argument(metavar="SEQUENCE", help="A preset, a TOML file, or games joined by commas.")
    ],
    agent: Annotated[str, Option("--agent", metavar="AGENT", help="A preset or a TOML file.")],
    protocol: Annotated[
        str | None, Option(metavar="P", help="A preset or a TOML file; else the sequence's.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes every random stream.")] = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run's own folder.")] = None,
    device: Device = "auto",
    steps: Annotated[str | None, Option(metavar="N", help="Training steps per game.")] = None,
    epochs: Annotated[str | None, Option(metavar="N", help="Epochs per task of images.")] = None,
    evals: Annotated[str | None, Option(metavar="N", help="Evaluations per task.")] = None,
    episodes: Episodes = None,
    data: Data = None,
    assignments: Assignments = None,
    variant: Annotated[
        str, Option(metavar="NAME", help="Tells this run's settings from the agent's others.")
    ] = "",
) -> None:
    """Train an agent on a sequence. The same command continues an unfinished run."""
    settings = _settings(assignments, steps=steps, epochs=epochs, evals=evals, episodes=episodes)
    print(
        atari_cl.run(
            sequence,
            agent,
            protocol=protocol,
            seed=seed,
            out=out,
            device=device,
            settings=settings,
            variant=variant,
            data=data,
        )
    )


def evaluate(
    run_dir: RunDir,
    episodes: Episodes = None,
    assignments: Assignments = None,
    after: After = None,
    device: Device = "auto",
    imports: Imports = None,
    data: Data = None,
    transfer: Annotated[
        bool, Option("--transfer", help="Images: score the first task on a newly fitted head.")
    ] = False,
) -> None:
    """Score a run's saved weights again, into a new file beside its record."""
    settings = _settings(assignments, episodes=episodes)
    path = atari_cl.evaluate(
        run_dir,
        settings=settings,
        after=after,
        device=device,
        imports=imports or (),
        data=data,
        transfer=transfer,
    )
    scores: dict[str, list[float]] = {}
    remarks: dict[str, str] = {}
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        scores.setdefault(row["task"], []).append(float(row["score"]))
        if row.get(WITHOUT_IDENTITY):
            known, unknown = (float(row[view]) for view in VIEWS)
            remarks[row["task"]] = f"  ({known:.1f} with task identity, {unknown:.1f} without)"
    for task, values in scores.items():
        episodes = f"  (episodes: {len(values)})" * (len(values) > 1)
        print(f"{task}  {fmean(values):,.1f}{remarks.get(task, episodes)}")
    print(path)


def play(
    run_dir: RunDir,
    assignments: Assignments = None,
    after: After = None,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Film a trained agent on each game that it has seen."""
    settings = _settings(assignments)
    videos = atari_cl.play(
        run_dir, settings=settings, after=after, device=device, imports=imports or ()
    )
    for path, score in videos.items():
        print(f"{path}  (score: {score:,g})")


def gpu_check(
    out: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path("gpu-check.json"),
    device: Device = "cuda",
) -> None:
    """Check a GPU against the CPU for every agent, and time it beside stock SB3."""
    passed = atari_cl.gpu_check(out, device)
    print(out)
    raise Exit(0 if passed else 1)


def list_presets(
    games: Annotated[bool, Option("--games", help="List the Atari games instead.")] = False,
) -> None:
    """Show the sequences, agents, protocols and studies that come with atari-cl."""
    if games:
        from atari_cl.tasks.atari import atari_games

        print(*atari_games(), sep="\n")
        return
    for kind, folder in FOLDERS.items():
        print(folder.name.capitalize())
        described = descriptions(kind)
        width = max(map(len, described))
        for name, description in described.items():
            print(f"  {name:<{width}}  {description}")


def _settings(assignments: list[str] | None, **options: str | None) -> dict[str, Any]:
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    return parse_assignments([*(assignments or []), *given])
