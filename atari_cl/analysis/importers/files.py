"""Size limits, and one line for whatever goes wrong while a file is read."""

import csv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atari_cl.errors import InputError
from atari_cl.records.archives import DAMAGED_ARCHIVE

MAX_STREAMED_BYTES = 512 * 2**20  # CSV, TSV and TensorBoard events
MAX_LOADED_BYTES = 64 * 2**20  # formats that are parsed whole, packed or unpacked


@contextmanager
def reading(path: Path, limit: int) -> Iterator[None]:
    """Refuse a file past `limit`, and put the file's name before any fault found inside."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("not a plain file")
        if not size:
            raise InputError("the file is empty")
        if size <= limit and path.suffix.lower() in (".xlsx", ".npz"):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > limit:
            raise InputError(f"its {size / 2**20:,.0f} MiB exceed the limit of {limit >> 20} MiB")
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (*DAMAGED_ARCHIVE, RecursionError):
        raise InputError(f"{path}: damaged, or not a {path.suffix} file") from None
    except (ValueError, csv.Error) as error:
        named = str(error).startswith(f"{path}:")
        raise InputError(str(error) if named else f"{path}: {error}") from None
