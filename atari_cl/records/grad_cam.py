"""`grad-cam.npz`: a few images, and where each network looked in them. Plain arrays only."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from atari_cl.errors import InputError
from atari_cl.records.archives import DAMAGED_ARCHIVE
from atari_cl.records.files import replacing

GRAD_CAM_FILE = "grad-cam.npz"
MAX_BYTES = 20_000_000  # unpacked; 8 images of the largest size take 7 MB
MAX_COUNT = 8  # of images, of networks and of stages


class GradCam(NamedTuple):
    images: NDArray[np.uint8]  # images × height × width × 3
    networks: NDArray[np.str_]  # their names; empty for the one that is evaluated
    stages: NDArray[np.int64]  # their numbers in the trunk, from 1
    maps: NDArray[np.uint8]  # networks × images × stages × side × side, each with 255 at its peak

    def write(self, folder: Path) -> None:
        with replacing(folder / GRAD_CAM_FILE) as file:
            np.savez_compressed(file, **self._asdict())


def read_grad_cam(folder: Path) -> GradCam:
    path = folder / GRAD_CAM_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError
        with np.load(path, allow_pickle=False) as arrays:
            found = GradCam(*(arrays[name] for name in GradCam._fields))
        *counts, _, _ = found.maps.shape
        images, _, _, channels = found.images.shape
        fits = counts == [*found.networks.shape, images, *found.stages.shape] and channels == 3
        kinds = found.images.dtype == found.maps.dtype == np.uint8
        if (
            not (fits and kinds and found.maps.size and found.images.size)
            or max(counts) > MAX_COUNT
        ):
            raise ValueError
    except (OSError, ValueError, KeyError, MemoryError, *DAMAGED_ARCHIVE):
        raise InputError(f"{path} is damaged or was edited") from None
    return found
