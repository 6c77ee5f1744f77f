"""An audit's folder: one self-contained page, and its findings as CSV and JSON."""

from pathlib import Path
from typing import NamedTuple

from atari_cl.analysis import style
from atari_cl.analysis.audit import plots
from atari_cl.analysis.audit.checks import CHECKS
from atari_cl.analysis.audit.findings import Finding, Plot
from atari_cl.analysis.audit.result import GENERATOR, Audit, tally
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.sources import AUDIT_FILE, FINDINGS_FILE
from atari_cl.analysis.page import render_page
from atari_cl.errors import InputError
from atari_cl.records.evaluations import as_csv
from atari_cl.records.files import replacing

PAGE_FILE = "index.html"
MAX_PLOTS = 24
MAX_LISTED = 300  # findings per check on the page; the other two files hold them all
TITLE = "Audit of learning results"
_COLUMNS = ("check", "verdict", "agent", "variant", "task", "study", "evidence")
_SIGNATURES = {
    PAGE_FILE: f"<title>{TITLE}</title>",
    FINDINGS_FILE: ",".join(_COLUMNS),
    AUDIT_FILE: f'"generator": "{GENERATOR}"',
}


class Block(NamedTuple):
    """Findings that share a plot."""

    findings: list[Finding]
    image: bytes | None
    title: str
    caption: str


def check_folder(folder: Path) -> None:
    """Refuse to replace a file that an audit did not write."""
    try:
        for name, signature in _SIGNATURES.items():
            if (folder / name).exists():
                with (folder / name).open("rb") as file:
                    if signature.encode() not in file.read(1_000):
                        raise InputError(f"{folder / name} is not an audit's; choose another --out")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def write(audit: Audit, folder: Path) -> Path:
    rows = [_COLUMNS, *([getattr(f, name) for name in _COLUMNS] for f in audit.findings)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        contents = {
            AUDIT_FILE: audit.as_json().encode(),
            FINDINGS_FILE: as_csv(rows),
            PAGE_FILE: _page(audit).encode(errors="replace"),
        }
        for name, content in contents.items():
            with replacing(folder / name) as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return folder / PAGE_FILE


def _chosen_plots(audit: Audit) -> list[Plot]:
    """One plot for each check, and then those of open findings, the checks taking turns."""
    turns: dict[Plot, int] = {}
    for findings in audit.by_check.values():
        own = {f.plot: f.verdict for f in reversed(findings) if f.plot}
        for turn, plot in enumerate(dict.fromkeys(f.plot for f in findings if f.plot)):
            if not turn or own[plot] != "pass":
                turns[plot] = turn
    return sorted(turns, key=lambda plot: turns[plot])[:MAX_PLOTS]


def _page(audit: Audit) -> str:
    labels = (item.label for study in audit.studies for item in (*study.curves, *study.claims))
    looks = style.looks(labels)
    images = {plot: plots.draw(plot, looks) for plot in _chosen_plots(audit)}
    sections = []
    for name, findings in audit.by_check.items():
        listed = findings[:MAX_LISTED]
        shown = [f for f in listed if f.verdict != "pass"] or listed[:1]
        blocks = [
            Block(own, images[plot], plot.title, plots.caption(plot))
            if plot in images
            else Block(own, None, "", "")
            for plot, own in grouped(shown, lambda f: f.plot if f.plot in images else None).items()
        ]
        sections.append(
            {
                "name": name,
                "question": CHECKS[name].question,
                "verdict": findings[0].verdict,
                "tally": tally(findings),
                "blocks": blocks,
                "folded": listed[len(shown) :],
                "unlisted": len(findings) - len(listed),
            }
        )
    read = grouped(audit.series, lambda row: (row["study"], row["agent"], row["variant"]))
    return render_page(
        "audit.html",
        title=TITLE,
        audit=audit,
        sections=sections,
        read=list(read.values()),
        several=len(audit.studies) > 1,
    )
