"""The files in a folder, a zip or a tar archive, read in place."""

import io
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from atari_cl.errors import InputError
from atari_cl.records.archives import DAMAGED_ARCHIVE

Name = tuple[str, ...]  # a path's components, from the folder or archive down
Choice = Callable[[Sequence[str]], list[str]]

# zipfile raises RuntimeError for a password or a compression method that it lacks.
_UNREADABLE = (OSError, RuntimeError, *DAMAGED_ARCHIVE)


@dataclass(frozen=True, slots=True)
class File:
    path: str  # for messages
    offset: int  # a packed tar is only quick to read from front to back
    _read: Callable[[], bytes]

    def read(self) -> bytes:
        with reading(self.path):
            return self._read()


@dataclass
class Tree:
    files: dict[Name, File] = field(default_factory=dict)
    folders: set[Name] = field(default_factory=set)

    def add(self, name: Name, file: File | None) -> None:
        if name and not any(map(_hidden, name)):
            if file:
                self.files[name] = file
            folder = name[:-1] if file else name
            self.folders.update(folder[: end + 1] for end in range(len(folder)))

    def named(self, last: str) -> Name | None:
        return min((name for name in self.files if name[-1] == last), default=None)

    def needed(self, name: Name, where: str, what: str) -> File:
        if name not in self.files:
            raise InputError(f"{where}: {what} is missing")
        return self.files[name]


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{error.filename or path}: {error.strerror}") from None
        raise InputError(f"{path} is damaged or incomplete: {error}") from None


def walk(
    folder: str | Path, choose: Choice, above: Name = ()
) -> Iterator[tuple[Name, os.DirEntry[str]]]:
    """Everything visible below `folder`, entering only the subfolders that `choose` keeps."""
    entries = {entry.name: entry for entry in os.scandir(folder) if not _hidden(entry.name)}
    chosen = set(choose([name for name, entry in entries.items() if entry.is_dir()]))
    for name, entry in sorted(entries.items()):
        if not entry.is_dir():
            yield (*above, name), entry
        elif name in chosen and not _leads_up(entry):
            yield (*above, name), entry
            yield from walk(entry.path, choose, (*above, name))


@contextmanager
def opened(paths: Sequence[Path], choose: Choice) -> Iterator[Tree]:
    """One tree of all that `paths` hold, each in a numbered folder."""
    tree = Tree()
    with ExitStack() as archives:
        for number, path in enumerate(paths):
            with reading(path):
                for name, file in _contents(path, choose, archives):
                    tree.add((str(number), *name), file)
        yield tree


@contextmanager
def opened_inside(packed: File) -> Iterator[Tree]:
    """The tree of a tar archive that lies in another tree."""
    tree, content = Tree(), io.BytesIO(packed.read())
    with ExitStack() as archives:
        with reading(packed.path):
            if not tarfile.is_tarfile(content):
                raise InputError(f"{packed.path} is not a whole tar archive")
            tar = archives.enter_context(tarfile.open(fileobj=content))
            for name, file in _members(tar, packed.path):
                tree.add(name, file)
        yield tree


def _contents(
    path: Path, choose: Choice, archives: ExitStack
) -> Iterator[tuple[Name, File | None]]:
    if path.is_dir():
        for name, entry in walk(path, choose):
            yield name, File(entry.path, 0, Path(entry).read_bytes) if entry.is_file() else None
    elif path.suffix.lower() == ".zip":
        zipped = archives.enter_context(zipfile.ZipFile(path))
        for info in zipped.infolist():
            file = File(f"{path}/{info.filename}", 0, partial(zipped.read, info))
            yield PurePosixPath(info.filename).parts, None if info.is_dir() else file
    elif tarfile.is_tarfile(path):
        yield from _members(archives.enter_context(tarfile.open(path)), str(path))  # noqa: SIM115
    else:
        raise InputError(f"{path} is not a folder, an .npz file, or a whole zip or tar archive")


def _members(tar: tarfile.TarFile, path: str) -> Iterator[tuple[Name, File | None]]:
    for member in tar:
        if member.isfile() or member.isdir():
            file = File(f"{path}/{member.name}", member.offset, partial(_extract, tar, member))
            yield PurePosixPath(member.name).parts, file if member.isfile() else None
    # tarfile takes a bad header for the end, and stops short of a packed file's checksum.
    assert tar.fileobj
    tar.fileobj.seek(tar.offset + tarfile.BLOCKSIZE)
    padding = iter(partial(tar.fileobj.read, 2**20), b"")
    if {any(chunk) for chunk in padding} != {False}:
        raise tarfile.ReadError("its list of files breaks off")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = tar.extractfile(member)
    assert file
    return file.read()


def _leads_up(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and Path(entry).parent.resolve().is_relative_to(Path(entry).resolve())


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
