"""What an audit read and found, as objects, as JSON and as text for a terminal."""

import json
from collections import Counter
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

from atari_cl.analysis.audit.findings import VERDICTS, Finding
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.page import counted

GENERATOR = "atari-cl audit"
_SHOWN = 6  # findings per check in a terminal


@dataclass
class Audit:
    studies: list[Study]
    findings: list[Finding]
    notes: list[str]
    page: Path | None = None

    @property
    def flags(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "flag"]

    @property
    def by_check(self) -> dict[str, list[Finding]]:
        return grouped(self.findings, lambda finding: finding.check)

    @property
    def series(self) -> list[dict[str, Any]]:
        """Each agent on each task. `points` is the length of its longest run."""
        rows = []
        for study in self.studies:
            for series in (series for tasks in study.by_agent.values() for series in tasks):
                lengths = [len(curve.steps) for curve in series.curves]
                rows.append(_row(study, series, "curve", series.runs, lengths))
            stated = (claim for claim in study.claims if isfinite(claim.value))
            for claims in grouped(stated, lambda claim: (claim.label, claim.task)).values():
                rows.append(_row(study, claims[0], "table", claims[0].runs, [len(claims)]))
        return rows

    def as_json(self) -> str:
        content = {
            "generator": GENERATOR,
            "series": self.series,
            "findings": [finding.as_dict() for finding in self.findings],
            "notes": self.notes,
        }
        return json.dumps(content, indent=1, allow_nan=False)

    @property
    def contents(self) -> str:
        curves = sum(len(study.curves) for study in self.studies)
        claims = sum(isfinite(claim.value) for study in self.studies for claim in study.claims)
        counts = {"curve": curves, "reported number": claims}
        return " and ".join(counted(n, noun) for noun, n in counts.items() if n) or "no numbers"

    def as_lines(self) -> list[str]:
        lines = [f"Read {self.contents}.", *(f"Note: {note}" for note in self.notes[:_SHOWN])]
        several = len(self.studies) > 1 and any(study.curves for study in self.studies)
        for check, findings in self.by_check.items():
            lines += ["", f"{check}: {tally(findings)}"]
            open_ = [finding for finding in findings if finding.verdict != "pass"]
            for finding in open_[:_SHOWN]:
                study = f" [{finding.study}]" if several and finding.study else ""
                lines.append(f"  {finding.verdict}: {finding.evidence}{study}")
            if len(open_) > _SHOWN:
                lines.append(f"  and {len(open_) - _SHOWN} more")
        lines += ["", f"{counted(len(self.flags), 'flag')}. A flag means inconsistent, not fraud."]
        lines += [str(self.page)] if self.page else []
        # A name must not move the cursor or recolour the terminal.
        return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def tally(findings: list[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def _row(study: Study, named: Any, kind: str, runs: int | None, lengths: list[int]) -> dict:
    return {
        "agent": named.agent,
        "variant": named.variant,
        "task": named.task,
        "study": study.name,
        "kind": kind,
        "runs": runs or len(lengths),
        "runs_stated": bool(runs),
        "points": max(lengths),
        "total_points": sum(lengths),
    }
