"""Our results on images beside the two papers', where the runs follow their protocols."""

from collections.abc import Iterator
from math import nan

import pandas as pd

from atari_cl.analysis import metrics, statistics
from atari_cl.analysis.page import counted
from atari_cl.analysis.published import AFEC_SOURCE, CMN_SOURCE, PaperTable, accuracies, paper_table
from atari_cl.analysis.report.columns import TITLES, VIEW_TITLES
from atari_cl.analysis.report.differences import differing, spelled
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section, Series
from atari_cl.analysis.report.tables import Table, interval
from atari_cl.records.evaluations import VIEWS
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.presets import load_agent, load_protocol, load_sequence

# These leave ACC after a given number of tasks as it is. The data are checked apart.
_FREE = {"evals", "tasks", "data"}


def exhibits(scores: Scores) -> Iterator[Exhibit]:
    section, title = scores.section, "Beside the published figures"
    if reason := obstacle(section):
        yield Exhibit("published", title, f"There is no comparison, because {reason}.")
    elif published := paper_table(section.sequence):
        caption = (
            f"In percent. The published values are from {published.source}, and were not measured "
            "here. Ours have their 95% t interval."
        )
        if published.source == CMN_SOURCE:
            caption += (
                " The paper does not say which of its figures know the task, and they cannot all "
                "agree in this, so ours are given both ways."
            )
        data = _by_metric(scores, published)
        yield Exhibit("published", title, caption, data, table=_metric_table(data))
    else:
        caption = (
            f"ACC in percent after that many tasks. The published values are from {AFEC_SOURCE}, "
            "and were not measured here. Ours have their 95% t interval."
        )
        if section.sequence == "cifar10-regression":
            caption += (
                " The paper states neither its loss nor its rule for accuracy; both are ours."
            )
        data = _by_tasks(section)
        yield Exhibit("published", title, caption, data, table=_tasks_table(data))


def _departures(series: Series) -> list[str]:
    """The settings in which a series differs from its sequence's preset."""
    preset = load_sequence(series.runs[0].record.sequence)
    protocol = load_protocol(preset.protocol)
    own = load_agent(series.agent, protocol, preset.name).settings
    paper = ImageSettings(**protocol.settings | preset.settings).model_dump() | own
    keys = differing(series.settings, paper)
    return [key for key in keys if key in series.settings and key not in _FREE]


def _own_settings(series: Series) -> str:
    """Where an agent differs from its preset, as in a search over λ."""
    record = series.runs[0].record
    protocol = load_protocol(load_sequence(record.sequence).protocol)
    preset = load_agent(record.agent, protocol, record.sequence).settings
    ours = record.settings | record.method_settings
    return spelled(ours, (key for key in differing(preset, ours) if key in preset and key in ours))


def _agents_by_tasks(sequence: str) -> dict[int, set[str]]:
    """Who has a published value after each number of tasks."""
    if table := paper_table(sequence):
        return {tasks: set().union(*rows.values()) for tasks, rows in table.values.items()}
    return {tasks: set(row) for tasks, row in accuracies(sequence).items()}


def _published_agents(section: Section) -> list[Series]:
    agents = set().union(*_agents_by_tasks(section.sequence).values())
    return [series for series in section.finished if series.agent in agents]


def obstacle(section: Section) -> str:
    """Why nothing can be compared, or the empty string."""
    published, images = _agents_by_tasks(section.sequence), section.images
    if not (published and images) or images.benchmark != load_sequence(section.sequence).benchmark:
        return "atari-cl holds no published ACC for this sequence"
    if not images.whole:
        return "these runs did not have the whole official data set"
    whole_runs = paper_table(section.sequence)  # their number of tasks decides how classes are cut
    if len(section.tasks) not in published if whole_runs else len(section.tasks) < min(published):
        return (
            f"the published ACC is after {' and '.join(map(str, published))} tasks, "
            f"and these runs have {counted(len(section.tasks), 'task')}"
        )
    if not (series := _published_agents(section)):
        return "atari-cl holds no published ACC for these agents"
    if all(map(_departures, series)):
        changed = spelled(series[0].settings, _departures(series[0]))
        return f"these runs depart from the published protocol, with {changed}"
    return ""


def _by_tasks(section: Section) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "label": series.label,
            "tasks": tasks,
            "published": published[series.agent],
            "ours": ours.mean,
            "margin": ours.margin(),
            "seeds": len(series.finished),
            "unlike_preset": _own_settings(series),
        }
        for series in _published_agents(section)
        if not _departures(series)
        for tasks, published in accuracies(section.sequence).items()
        if tasks <= len(section.tasks)
        for ours in [
            statistics.estimate([metrics.acc(run.matrix, tasks - 1) for run in series.finished])
        ]
    )


def _tasks_table(data: pd.DataFrame) -> Table:
    header = ["Agent", "Seeds"]
    for tasks in data["tasks"].unique():
        header += [f"Published, {tasks} tasks", f"Ours, {tasks} tasks"]
    numeric = range(1, len(header))
    altered = ["unlike_preset"] if data["unlike_preset"].any() else []
    rows = []
    for label, own in data.groupby("label", sort=False):
        cells = [label, str(own["seeds"].iloc[0])]
        for row in own.itertuples():
            cells += [f"{row.published:.2f}", interval(row.ours, row.margin)]
        rows.append(cells + own[altered].iloc[0].tolist())
    return Table(header + ["Unlike its preset"] * len(altered), rows, numeric)


def _by_metric(scores: Scores, table: PaperTable) -> pd.DataFrame:
    section = scores.section
    ours = {
        series: {
            view: [scores.in_view(series, run, view) for run in series.finished] for view in VIEWS
        }
        for series in _published_agents(section)
        if not _departures(series)
    }

    def cells(series: Series, metric: str) -> Iterator[tuple[str, float]]:
        for view, runs in ours[series].items():
            found = statistics.estimate([run.get(metric, nan) for run in runs])
            yield from [(view, found.mean), (f"{view}_margin", found.margin())]

    return pd.DataFrame(
        {
            "metric": metric,
            "label": series.label,
            "published": published[series.agent],
            **dict(cells(series, metric)),
            "seeds": len(series.finished),
            "unlike_preset": _own_settings(series),
        }
        for metric, published in table.values[len(section.tasks)].items()
        for series in ours
        if series.agent in published
    )


def _metric_table(data: pd.DataFrame) -> Table:
    views = [view for view in VIEW_TITLES if data[view].notna().any()]
    header = ["Metric", "Agent", "Seeds", "Published", *(f"Ours, {VIEW_TITLES[v]}" for v in views)]
    altered = bool(data["unlike_preset"].any())
    rows = [
        [TITLES[row["metric"]], row["label"], str(row["seeds"])]
        + [f"{row['published']:.2f}".replace("-", "−")]
        + [interval(row[view], row[f"{view}_margin"]) for view in views]
        + [row["unlike_preset"]] * altered
        for row in data.to_dict("records")
    ]
    return Table(header + ["Unlike its preset"] * altered, rows, range(2, len(header)))
