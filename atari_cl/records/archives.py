"""What the standard library raises on an archive that is cut short or corrupt."""

import lzma
import tarfile
import zipfile
import zlib
from compression.zstd import ZstdError

DAMAGED_ARCHIVE = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    ZstdError,
)
