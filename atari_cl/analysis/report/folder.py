"""The report's folder. A report replaces what an earlier one wrote, and nothing else."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from atari_cl.errors import InputError
from atari_cl.records.evaluations import as_text
from atari_cl.records.files import replacing

MANIFEST = ".report-files.json"


def as_csv(table: pd.DataFrame) -> bytes:
    """Undefined values are empty cells."""
    names = table.select_dtypes(exclude="number")
    safe = {
        name: names[name].map({cell: as_text(cell) for cell in names[name].unique()})
        for name in names
    }
    return table.assign(**safe).to_csv(index=False, lineterminator="\n").encode()


def file_stems(titles: Iterable[str]) -> list[str]:
    """A distinct start of a file name for each title, whatever the title holds."""
    stems: list[str] = []
    for title in titles:
        stem = plain = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:60] or "sequence"
        while stem in stems:
            stem = f"{plain}-{len(stems) + 1}" if stem == plain else f"{stem}b"
        stems.append(stem)
    return stems


def claim(out: Path, names: Collection[str]) -> set[str]:
    """The files of an earlier report in `out`. Refuses if any other file is in the way."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another --out")
    try:
        earlier = set(json.loads((out / MANIFEST).read_bytes()))
    except OSError, ValueError, TypeError:
        earlier = set()
    present = {path.name for path in out.glob("*")}
    if foreign := sorted(present.intersection(names) - earlier):
        raise InputError(f"{out / foreign[0]} was not written by a report; choose another --out")
    return earlier & present


def write(out: Path, files: dict[str, bytes]) -> None:
    def save(name: str, content: bytes) -> None:
        with replacing(out / name) as file:
            file.write(content)

    earlier = claim(out, files)
    try:
        out.mkdir(parents=True, exist_ok=True)
        # Listed first, so that the files of a report that was cut short can be replaced.
        save(MANIFEST, json.dumps(sorted({*earlier, *files})).encode())
        for name, content in files.items():
            save(name, content)
        for name in earlier - set(files):
            (out / name).unlink()
        save(MANIFEST, json.dumps(sorted(files)).encode())
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}; choose another --out") from None
