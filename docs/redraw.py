"""`make docs`: redraw the manual's figures and tables of results from the records in results/.

An entry of FIGURES becomes docs/figures/NAME.png. An entry of TABLES goes between the lines
`<!-- table: NAME -->` and `<!-- end -->`, in README.md or any page of docs/.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from atari_cl.analysis import style
from atari_cl.analysis.audit import audit
from atari_cl.analysis.audit.findings import Finding, listed
from atari_cl.analysis.audit.result import tally
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.page import number
from atari_cl.analysis.report import comparisons, score_runs, tables
from atari_cl.analysis.report.columns import TITLES
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.exhibits import exhibits
from atari_cl.analysis.report.exhibits.second_task import by_epoch
from atari_cl.analysis.report.exhibits.standings import pairs_table, standings
from atari_cl.analysis.report.panels import grid
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.tables import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKED = re.compile(r"(<!-- table: (\S+) -->\n)(?:\|.*\n)*(<!-- end -->)")

FIGURES: dict[str, Callable[[], Figure]] = {
    "demo": lambda: exhibit(study("demo"), "tasks").figure,
    "learning": lambda: learning_figure(),
    "atari-mini": lambda: exhibit(study("atari-mini"), "nar").figure,
    "atari-mini-games": lambda: exhibit(study("atari-mini"), "tasks").figure,
    "atari-1-check": lambda: exhibit(study("atari-1-check"), "nar").figure,
}
TABLES: dict[str, Callable[[], Table]] = {
    "learning": lambda: learning_table(),
    "atari-mini": lambda: standings(study("atari-mini")),
    "atari-mini-games": lambda: final_scores(study("atari-mini")),
    "atari-mini-lead": lambda: lead(
        study("atari-mini"), ours=("packnet", "clear", "reset-distill")
    ),
    "atari-mini-leaders": lambda: leaders(study("atari-mini", "atari-mini-leaders")),
    "atari-mini-audit": lambda: findings("atari-mini", "atari-mini-leaders"),
    "ags-cl-anomalies": lambda: anomalies(),
    "atari-mini-pilot": lambda: from_scratch("atari-mini-pilot"),
    "atari-mini-tuning": lambda: trials(study("atari-mini-tuning")),
    "atari-mini-tuning-audit": lambda: findings("atari-mini-tuning"),
    "atari-1-check": lambda: final_scores(study("atari-1-check")),
    "atari-1-check-audit": lambda: findings("atari-1-check"),
    "cifar100-ten": lambda: exhibit(study("cifar100-ten"), "published").table,
    "cifar100-ten-audit": lambda: findings("cifar100-ten"),
    "cifar100-finetune": lambda: spread("cifar100-finetune", epochs=(35, 100)),
    "cifar100-first20": lambda: means(study("cifar100-first20"), "acc forgetting"),
    "cmn-cifar100": lambda: means(
        study("cmn/cifar100"), "acc acc_without_identity forgetting af test_parameters"
    ),
    "cmn-noise": lambda: second_task(study("cmn/noise")),
    "cmn-replay": lambda: means(study("cmn/replay"), "acc_without_identity acc_with_identity"),
    "incremental": lambda: means(
        study("incremental"), "last_accuracy acc average_incremental_accuracy"
    ),
}


@cache
def study(*folders: str, normaliser: str | None = None) -> Scores:
    """The runs below these folders of results/, which must make one section of a report."""
    paths = [RESULTS / folder for folder in folders]
    (scores,) = score_runs(paths, normaliser and RESULTS / normaliser)
    return scores


@cache
def audited(*folders: str) -> dict[str, list[Finding]]:
    return audit([RESULTS / folder for folder in folders]).by_check


def exhibit(scores: Scores, name: str) -> Exhibit:
    """The part of the report whose files end in `name`, such as `nar` or `published`."""
    looks = style.looks(series.label for series in scores.section.series)
    return next(each for each in exhibits(scores, looks, {}) if each.name == name)


def means(scores: Scores, columns: str) -> Table:
    """Columns of summary.csv, from the best agent down. The first has each seed's value too."""
    first, *others = columns.split()
    rows = (
        [series.label, with_seeds(scores.per_run[series][first])]
        + [tables.mean(metric, scores.estimates[series][metric]) for metric in others]
        for series in scores.ranked
    )
    return tables.of_numbers(["Agent", *(TITLES[metric] for metric in (first, *others))], rows)


def with_seeds(values: pd.Series) -> str:
    seeds = f" ({', '.join(map(number, values))})" if len(values) > 1 else ""
    return number(values.mean()) + seeds


def spread(folder: str, epochs: tuple[int, ...]) -> Table:
    """One agent's ACC at each length of training, with its standard deviation over the seeds."""
    rows = []
    for count in epochs:
        scores = study(f"{folder}/{count}-epochs")
        (series,) = scores.ranked
        seeds = ", ".join(str(run.record.seed) for run in series.finished)
        acc = scores.per_run[series]["acc"]
        rows.append([str(count), seeds, with_seeds(acc), number(acc.std()) if len(acc) > 1 else ""])
    return tables.of_numbers(["Epochs", "Seed numbers", "ACC", "Standard deviation"], rows)


def from_scratch(folder: str) -> Table:
    """Each game's score before and after one run on it."""
    runs = [scores.ranked[0].finished[0] for scores in score_runs([RESULTS / folder], None)]
    games = [(run.record.tasks[0], run.untrained[0], run.matrix[0, 0]) for run in runs]
    rows = ([game, *map(number, scores)] for game, *scores in sorted(games))
    return tables.of_numbers(["Game", "Untrained", "Trained"], rows)


def final_scores(scores: Scores) -> Table:
    """From the best agent down: NAR with each seed's, and the mean final score on every game."""
    rows = (
        [series.label, with_seeds(scores.per_run[series]["nar"]), *map(number, series.matrix[-1])]
        for series in scores.ranked
    )
    return tables.of_numbers(["Agent", "NAR", *scores.section.tasks], rows)


def trials(scores: Scores) -> Table:
    """The same, with the trials of one agent together."""
    table = final_scores(scores)
    return table._replace(rows=sorted(table.rows, key=lambda row: row[0].split()[0]))


def lead(scores: Scores, ours: tuple[str, ...]) -> Table:
    """The best of our agents against each that is not ours."""
    labels = [series.label for series in scores.ranked]
    best = next(label for label in labels if label in ours)
    pairs = comparisons.all_pairs(scores)
    sides = pairs[["first", "second"]]
    return pairs_table(pairs[(sides == best).any(axis=1) & ~sides.isin(ours).all(axis=1)])


def leaders(scores: Scores) -> Table:
    """The two agents that have the most seeds, and their difference."""
    pair = sorted(scores.ranked, key=lambda series: -len(series.finished))[:2]
    gap, test = comparisons.difference(scores, *pair)
    nars = [with_seeds(scores.per_run[series]["nar"]) for series in pair]
    share = tables.estimated(comparisons.percent_of_naive(scores, pair[0]))
    header = [*(series.label for series in pair), f"Difference, {test}", "p", "First's % of naive"]
    return Table(header, [[*nars, tables.estimated(gap), f"{gap.p:.3f}", share]], range(5))


def second_task(scores: Scores) -> Table:
    """Each network's accuracy on the second task at the end of its training."""
    rows = []
    for series in scores.ranked:
        runs = [by_epoch(run) for run in series.finished]
        for network in runs[0]:
            finals = pd.Series([curves[network].iloc[-1] for curves in runs])
            rows.append([f"{series.label} {network}".strip(), with_seeds(finals)])
    return tables.of_numbers(["Network", "Accuracy"], rows)


def findings(*folders: str) -> Table:
    """What our own audit says of a study: each check's tally, and the sentence of each flag."""
    rows = [
        [check, tally(found), " ".join(sentences([f for f in found if f.verdict == "flag"]))]
        for check, found in audited(*folders).items()
    ]
    return Table(["Check", "Findings", "Flagged"], rows)


def anomalies() -> Table:
    """The findings that the AFEC paper's Appendix G.2 turns on, in our own records."""
    asked = [
        ("atari-mini", "first-task", "ags-cl"),
        ("atari-mini", "naive-bound", "ags-cl"),
        ("atari-mini", "peak-window", "finetune"),
        ("atari-mini", "weak-normaliser", "finetune"),
        ("atari-mini-tuning", "first-task", "ewc"),
    ]
    rows = [
        [check, found.verdict, found.evidence]
        for folder, check, agent in asked
        for found in audited(folder)[check]
        if found.agent == agent
    ]
    return Table(["Check", "Verdict", "Evidence"], rows)


def sentences(flags: list[Finding]) -> Iterator[str]:
    """Those that differ only in the agent that they start with become one."""

    def label(flag: Finding) -> str:
        return f"{flag.agent} {flag.variant}".strip()

    for rest, alike in grouped(flags, lambda f: f.evidence.removeprefix(label(f))).items():
        yield f"Each of {listed(map(label, alike), 4)}{rest}" if alike[1:] else alike[0].evidence


@cache
def learning_games() -> pd.DataFrame:
    """What benchmarks/learning.py recorded: a row for each game played."""
    return pd.concat(
        pd.read_csv(path).assign(learner=learner, game=game, seed=seed)
        for path in sorted(RESULTS.glob("learning/*.csv"))
        for learner, game, seed in [path.stem.split("-")]
    )


def learning_table() -> Table:
    rows = []
    for game, played in learning_games().groupby("game"):
        random = played.query("kind == 'random'").score.mean()
        stock, ours = (
            played[(played.kind == "final") & (played.learner == learner)].score.mean()
            for learner in ("stock", "ours")
        )
        share = f"{(ours - random) / (stock - random):.0%}"
        rows.append([game, *map(number, (random, stock, ours)), share])
    header = ["Game", "Random play", "Stock SB3", "Ours, bf16", "Our share of its gain"]
    return tables.of_numbers(header, rows)


def learning_figure(windows: int = 6) -> Figure:
    labels = {"ours": "atari-cl, bf16", "stock": "Stock SB3, fp32"}
    looks, games = style.looks(labels.values()), learning_games().groupby("game")
    figure, panels = grid(len(games), 2, row_height=2.3)
    for axes, (game, played) in zip(panels, games, strict=True):
        width = played.step.max() / windows
        for learner, rows in played.query("kind == 'training'").groupby("learner"):
            middles = (np.ceil(rows.step / width) - 0.5) * width / 1000
            seeds = rows.groupby([middles.to_numpy(), "seed"]).score.mean().unstack()
            axes.plot(seeds, **looks[labels[learner]].line, linewidth=0.7, alpha=0.5)
            axes.plot(seeds.mean(axis=1), **looks[labels[learner]]._asdict(), linewidth=2)
        axes.axhline(played.query("kind == 'random'").score.mean(), color=style.GUIDE, ls=":")
        axes.set(title=game, xlabel="Thousand steps", ylabel="Score in training games")
    style.add_legend(figure, looks | {"Random play": style.Look(style.GUIDE, ":", "")})
    return figure


def with_tables(page: str) -> str:
    return MARKED.sub(lambda found: f"{found[1]}{TABLES[found[2]]().markdown()}{found[3]}", page)


if __name__ == "__main__":
    with style.plot_style():
        for name, draw in FIGURES.items():
            (ROOT / "docs" / "figures" / f"{name}.png").write_bytes(style.render(draw()))
    for path in PAGES:
        if (text := with_tables(old := path.read_text("utf-8"))) != old:
            path.write_text(text, "utf-8")
