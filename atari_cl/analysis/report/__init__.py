"""`report`: run folders in; a page, figures and tables out."""

import logging
from pathlib import Path

from atari_cl.analysis import style
from atari_cl.analysis.page import counted, render_page
from atari_cl.analysis.paths import AnyPath, Paths, as_paths
from atari_cl.analysis.report import folder, summary
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.exhibits import exhibits
from atari_cl.analysis.report.normaliser import normalisers
from atari_cl.analysis.report.notes import notes
from atari_cl.analysis.report.overlays import overlays
from atari_cl.analysis.report.runs import load_run
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import sections_of
from atari_cl.errors import InputError
from atari_cl.records.run import find_runs

PAGE, SUMMARY, RUNS = "index.html", "summary.csv", "runs.csv"

log = logging.getLogger(__name__)


def report(
    dirs: Paths,
    *,
    normaliser: AnyPath | None = None,
    published: Paths = (),
    out: AnyPath | None = None,
) -> Path:
    """Report every run at or below `dirs`, and return the path of the page.

    `normaliser` is a folder of fine-tuning runs, or a table with the columns `task` and `score`.
    `published` are digitised NAR curves to draw beside ours. `out` is by default `report` inside
    a single folder, or in the working directory for several.
    """
    folders = as_paths(dirs)
    if not folders:
        raise InputError("report needs a folder of runs")
    default = (folders[0] if len(folders) == 1 else Path()) / "report"
    out = Path(out).expanduser() if out else default
    folder.claim(out, (PAGE, SUMMARY, RUNS))

    scored = score_runs(folders, normaliser)
    sections = [scores.section for scores in scored]
    curves = overlays(scored, as_paths(published))
    labels = [series.label for section in sections for series in section.series]
    looks = style.looks([*labels, *(label for each in curves for label in each)])

    files = {
        SUMMARY: folder.as_csv(summary.summary(scored)),
        RUNS: folder.as_csv(summary.every_run(scored)),
    }
    stems = folder.file_stems(section.title for section in sections)
    parts = []
    for scores, stem, overlay in zip(scored, stems, curves, strict=True):
        with style.plot_style():
            shown = [_saved(each, stem, files) for each in exhibits(scores, looks, overlay)]
        parts.append((scores.section, stem, list(notes(scores)), shown))
    title = "; ".join(dict.fromkeys(section.sequence for section in sections))
    runs = counted(sum(len(s.runs) for section in sections for s in section.series), "run")
    page = render_page("report.html", title=f"Report: {title}", runs=runs, parts=parts, files=files)
    folder.write(out, files | {PAGE: page.encode()})

    for section, _, remarks, _ in parts:
        for remark in remarks:
            log.warning("%s", style.one_line(f"{style.plot_text(section.title)}: {remark}"))
    return out / PAGE


def score_runs(dirs: Paths, normaliser: AnyPath | None = None) -> list[Scores]:
    """The numbers of a report, with nothing drawn: one `Scores` for each of its sections."""
    sections = sections_of(map(load_run, find_runs(as_paths(dirs))))
    given = Path(normaliser).expanduser() if normaliser else None
    return list(map(Scores, sections, normalisers(sections, given), strict=True))


def _saved(exhibit: Exhibit, stem: str, files: dict[str, bytes]) -> Exhibit:
    """Add an exhibit's files, and let go of its figure and data."""
    name = f"{stem}-{exhibit.name}"
    if exhibit.figure is not None:
        files |= {f"{name}.{kind}": style.render(exhibit.figure, kind) for kind in ("png", "pdf")}
        exhibit.figure.clear()
    if exhibit.data is not None:
        files[f"{name}.csv"] = folder.as_csv(exhibit.data)
    if exhibit.table is not None:
        files[f"{name}.tex"] = exhibit.table.latex().encode()
    return exhibit._replace(name=name, figure=None, data=None)
