"""A data set's decoded pixels: in memory if they are few, else in a file that runs share."""

import hashlib
import io
import json
import logging
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from atari_cl.errors import InputError
from atari_cl.records.files import replacing
from atari_cl.tasks.images.decoding import decode_into
from atari_cl.tasks.images.files import reading, walk
from atari_cl.tasks.images.formats import listed
from atari_cl.tasks.images.sources import Source, data_folder

VERSION = 1  # raise it when the same files would decode to other pixels
MEMORY_BYTES = 16 * 2**20  # a larger set is kept in a file
RESIDENT_BYTES = 512 * 2**20  # a larger set goes to a GPU task by task
UPLOAD_ROWS = 256

log = logging.getLogger(__name__)


@dataclass
class Store:
    """The images lie class by class, each class's test images after its others."""

    pixels: np.ndarray  # uint8, images × side × side × channels
    classes: list[str]
    counts: list[list[int]]  # of each class: images to train on, and official test images
    checksum: str
    _resident: dict[torch.device, Tensor] = field(default_factory=dict)

    def on(self, device: torch.device, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Images on `device`, and the places of `rows` among them."""
        if device.type == "cpu" or self.pixels.nbytes <= RESIDENT_BYTES:
            if device not in self._resident:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*not writable")  # nothing writes to it
                    self._resident[device] = torch.from_numpy(self.pixels).to(device)
            return self._resident[device], torch.from_numpy(rows).to(device)
        return self.copy(device, rows)

    def copy(self, device: torch.device, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Only `rows`, and in chunks, so that the host never holds a second copy of them."""
        distinct, places = np.unique(rows, return_inverse=True)
        shape = (len(distinct), *self.pixels.shape[1:])
        images = torch.empty(shape, dtype=torch.uint8, device=device)
        for start in range(0, len(distinct), UPLOAD_ROWS):
            chunk = slice(start, start + UPLOAD_ROWS)
            images[chunk].copy_(torch.from_numpy(self.pixels[distinct[chunk]]))
        return images, torch.from_numpy(places).to(device)


_looked_at: ContextVar[dict[tuple[Source, ...], str]] = ContextVar("looked_at")


@contextmanager
def files_held_still() -> Iterator[None]:
    """Within this, a set's files are checked for changes once, since there may be 100,000."""
    token = _looked_at.set({})
    try:
        yield
    finally:
        _looked_at.reset(token)


def open_store(sources: tuple[Source, ...], side: int) -> Store:
    place = _digest(
        [(str(path.resolve()), s.data_set.key, side) for s in sources for path in s.paths]
    )
    stamps = _looked_at.get({})
    if sources not in stamps:
        stamps[sources] = _digest([VERSION, *(each for s in sources for each in _stamps(s))])
    return _open(sources, side, data_folder() / "decoded" / f"{place}-{stamps[sources]}.json")


@lru_cache(maxsize=2)
def _open(sources: tuple[Source, ...], side: int, index: Path) -> Store:
    raw = index.with_suffix(".pixels")
    if store := _saved(index, raw):
        return store
    with listed(sources) as listing:
        labels = {name: label for label, name in enumerate(listing.classes)}
        counts = [[0, 0] for _ in labels]
        for item in listing.items:
            counts[labels[item.label]][item.test] += 1
        for name, count in zip(labels, counts, strict=True):
            if not any(count):
                raise InputError(f"{sources[0]}: the class {name!r} has no images")
        items = sorted(listing.items, key=lambda item: (labels[item.label], item.test))
        images = [item.image for item in items]
        grey = sources[0].data_set.alphabets or all(
            isinstance(image, np.ndarray) and image.shape[2] == 1 for image in images
        )
        shape = (len(images), side, side, 1 if grey else 3)
        form = (side, shape[3], sources[0].data_set.stretch)
        if math.prod(shape) <= MEMORY_BYTES:
            decode_into(memory := io.BytesIO(), images, *form)
            pixels = np.frombuffer(memory.getvalue(), np.uint8).reshape(shape)
            return Store(pixels, listing.classes, counts, _checksum(pixels, counts))
        with _building(index, math.prod(shape)):
            if store := _saved(index, raw):  # another run was quicker
                return store
            log.info("decoding %s images into %s", f"{len(images):,}", raw)
            for outdated in index.parent.glob(f"{index.stem.partition('-')[0]}-*"):
                outdated.unlink()
            with replacing(raw) as file:
                decode_into(file, images, *form)
            mapped = np.memmap(raw, np.uint8, "r", shape=shape)
            store = Store(mapped, listing.classes, counts, _checksum(mapped, counts))
            with replacing(index) as file:
                file.write(json.dumps([shape, store.classes, counts, store.checksum]).encode())
            return store


@contextmanager
def _building(index: Path, size: int) -> Iterator[None]:
    try:
        index.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(index.with_name(f"{index.stem.partition('-')[0]}.lock")):
            yield
    except OSError as error:
        raise InputError(
            f"cannot keep {size / 2**20:,.0f} MiB of decoded images in {index.parent} "
            f"({error.strerror}); set ATARI_CL_DATA to another folder"
        ) from None


def _saved(index: Path, raw: Path) -> Store | None:
    try:
        shape, *rest = json.loads(index.read_bytes())
        return Store(np.memmap(raw, np.uint8, "r", shape=tuple(shape)), *rest)
    except OSError, ValueError:  # absent, or cut short
        return None


def _stamps(source: Source) -> Iterator[object]:
    for path in source.paths:
        with reading(path):
            if path.is_dir():
                for name, entry in walk(path, source.data_set.choose):
                    yield name, None if entry.is_dir() else _stamp(entry.stat())
            else:
                yield _stamp(path.stat())


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(pixels: np.ndarray, counts: list[list[int]]) -> str:
    return _digest([hashlib.sha256(pixels.data).hexdigest(), pixels.shape, counts])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
