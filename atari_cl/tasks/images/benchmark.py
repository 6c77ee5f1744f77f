"""A benchmark's tasks and their images, as a learner uses them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atari_cl.errors import InputError, unknown
from atari_cl.records.image_settings import ImageSettings
from atari_cl.tasks.images import groups, transforms
from atari_cl.tasks.images.recipes import IMAGENET_MOMENTS, RECIPES, Recipe
from atari_cl.tasks.images.sources import locate
from atari_cl.tasks.images.splits import Part, split_classes
from atari_cl.tasks.images.store import Store, open_store

CROP_MARGIN = 256 / 224


@dataclass(frozen=True)
class Samples:
    _images: Tensor  # uint8, images × side × side × channels
    _rows: Tensor
    _labels: Tensor
    _tasks: Tensor

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The images as uint8 (N, C, H, W), their labels within their tasks, and those tasks."""
        images = self._images.index_select(0, self._rows[indices]).permute(0, 3, 1, 2)
        return images, self._labels[indices], self._tasks[indices]


class Benchmark:
    def __init__(self, recipe: Recipe, store: Store, settings: ImageSettings, seed: int) -> None:
        self.tasks = recipe.grouping(store.classes, settings, seed)
        self.angles, self.checksum = recipe.angles, store.checksum
        train, test = np.sum(store.counts, axis=0).tolist()
        self.whole = bool(recipe.official and recipe.official.fits(len(store.classes), train, test))
        self._store, self._random_crop = store, transforms.CROPS[settings.crop]
        self._known_moments = IMAGENET_MOMENTS if settings.weights else recipe.moments
        self._parts = split_classes(
            store,
            {name for task in self.tasks for name in task.classes},
            sum(len(data_set.titles) for data_set in recipe.data_sets) > 1,
            recipe.test_share,
            settings.validation,
            seed,
        )
        channels = 3 if self._known_moments else store.pixels.shape[3]
        self.shape = (channels, settings.image_size, settings.image_size)

    def count(self, task: int, part: Part) -> int:
        return sum(len(self._parts[name][part]) for name in self.tasks[task].classes)

    def samples(
        self, tasks: Sequence[int], part: Part, device: torch.device, keep: np.ndarray | None = None
    ) -> Samples:
        """Task by task in the order given, and class by class within a task.

        With `keep`, only the images at those places of that order.
        """
        classes = [
            (self._parts[name][part], label, task)
            for task in tasks
            for label, name in enumerate(self.tasks[task].classes)
        ]
        rows, labels, owners = zip(*classes, strict=True)
        sizes, kept = [*map(len, rows)], slice(None) if keep is None else keep
        transforms.scale_and_shift(self._moments, device)  # copied now, outside any CUDA graph
        return Samples(
            *self._store.on(device, np.concatenate(rows)[kept]),
            *(torch.from_numpy(np.repeat(ids, sizes)[kept]).to(device) for ids in (labels, owners)),
        )

    def prepare(self, images: Tensor, augment: bool) -> Tensor:
        crop = self._random_crop if augment else transforms.centre_crop
        return transforms.normalise(crop(images, self.shape[1]), self._moments)

    @cached_property
    def _moments(self) -> transforms.Moments:
        return self._known_moments or transforms.measure(
            self._store.pixels, np.concatenate([parts["train"] for parts in self._parts.values()])
        )


def load_benchmark(name: str, data: Path | None, settings: ImageSettings, seed: int) -> Benchmark:
    if name not in RECIPES:
        raise unknown("benchmark", name, RECIPES)
    recipe = RECIPES[name]
    if settings.first_task and recipe.grouping not in groups.CUT_EVENLY:
        raise InputError(f"first_task has no meaning for {name}, whose tasks have fixed sizes")
    margin = CROP_MARGIN if settings.augment and settings.crop != "padded" else 1
    side = round(settings.image_size * margin)
    sources = locate(recipe.data_sets, data)
    if recipe.grouping in groups.COUNTED:
        groups.tasks_asked(settings)  # refuses now, and not after minutes of decoding
    return Benchmark(recipe, open_store(sources, side), settings, seed)
