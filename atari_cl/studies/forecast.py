"""What `--dry-run` prints."""

from collections.abc import Sequence
from pathlib import Path

from rich.filesize import decimal

from atari_cl.studies.estimate import EPISODE_STEPS, Estimate
from atari_cl.studies.pace import makespan
from atari_cl.studies.plan import PlannedRun
from atari_cl.studies.text import duration, printable, table


def forecast(runs: Sequence[PlannedRun], folder: Path, device: str, at_once: int) -> str:
    rows = [("run", "done", "steps", "hours", "disk", "memory")]
    for run in runs:
        cost, seconds = run.estimate, run.seconds_left(device)
        done = f"{100 * run.earlier.step // cost.steps}%" if run.earlier else ""
        hours = "?" if seconds is None else f"{seconds / 3600:,.2f}"
        sizes = decimal(cost.disk_bytes), decimal(cost.memory_bytes)
        rows.append((run.name, done, f"{cost.steps:,}", hours, *sizes))
    missing = [run for run in runs if not run.finished]
    disk = decimal(sum(run.estimate.disk_bytes for run in runs))
    lines = [table(rows, numeric=range(1, 6)), ""]
    lines.append(f"{len(runs)} runs in {printable(str(folder))}, {len(missing)} to do; {disk}.")
    known = [s for run in missing if (s := run.seconds_left(device)) is not None]
    if known:
        at_once = min(at_once, len(known))
        lines.append(
            f"About {sum(known) / 3600:,.1f} hours of runs on {device}: "
            f"{duration(makespan(known, at_once))} with {at_once} at once."
        )
    lines += dict.fromkeys(_basis(run.estimate, device) for run in missing)
    lines.append("Disk and memory follow from the sizes of each agent's own networks and state.")
    return "\n".join(lines)


def _basis(cost: Estimate, device: str) -> str:
    if not cost.network:
        return "No hours for Gymnasium's environments: their own cost is not known."
    if not (rate := cost.rate(device)):
        return f"No hours for the {cost.network} network on {device}: no rate has been measured."
    played = "images/s scored" if cost.batch else "steps/s played"
    rates = (
        f"Hours rest on {rate.playing:,.0f} {played} and {rate.learning:,.0f} samples/s learnt "
        f"({cost.network} network, measured on {rate.hardware})"
    )
    episodes = f",\nand on an assumed {EPISODE_STEPS:,} steps per evaluation episode"
    return f"{rates}{'' if cost.batch else episodes}."
