"""The ways in which classes are grouped into tasks and put in order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atari_cl.core.streams import stream
from atari_cl.errors import InputError, unknown
from atari_cl.records.image_settings import ImageSettings
from atari_cl.tasks.images.sources import (
    CIFAR_10,
    CIFAR_100,
    hundred_classes,
    lucir_hundred,
    lucir_order,
)
from atari_cl.tasks.images.superclasses import CLASSES, SUPERCLASSES

POSITIONS = 10  # on the circle


@dataclass(frozen=True)
class ImageTask:
    name: str
    classes: list[str]  # one per output label


Grouping = Callable[[list[str], ImageSettings, int], list[ImageTask]]


def consecutive(size: int) -> Grouping:
    return lambda classes, settings, seed: _ordered(_runs(classes, size), settings, seed)


def imagenet(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    return _ordered(_runs(hundred_classes(classes), 10), settings, seed)


def both_cifars(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    first, rest = (
        _runs(_of_set(classes, title), 5, f"{title} classes")
        for title in (CIFAR_10.title, CIFAR_100.title)
    )
    return _ordered(first + rest, settings, seed, fixed=len(first))


def superclasses(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    spellings = {name: name for name in CLASSES} | {str(n): name for n, name in enumerate(CLASSES)}
    official = {}
    for name in classes:
        if (spelling := name.lower().replace(" ", "_")) not in spellings:
            raise unknown("CIFAR-100 class", name, CLASSES)
        official[name] = spellings[spelling]
    groups = {
        superclass: [name for name in classes if official[name] in members]
        for superclass, members in SUPERCLASSES.items()
    }
    return _ordered(_named(groups, "superclass"), settings, seed)


def alphabets(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    groups: dict[str, list[str]] = {}
    for name in classes:
        alphabet, _, character = name.partition("/")
        if not alphabet or not character:
            raise InputError(f"Omniglot's classes are named ALPHABET/CHARACTER, unlike {name!r}")
        groups.setdefault(alphabet.replace("_", " "), []).append(name)
    return _ordered(_named(groups, "alphabet"), settings, seed)


def circles(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    if len(classes) != POSITIONS:
        raise InputError(f"the regression needs {POSITIONS} classes, not {len(classes)}")
    return [
        ImageTask(
            f"permutation {task + 1}",
            [classes[label] for label in stream(seed, "positions", task).permutation(POSITIONS)],
        )
        for task in range(tasks_asked(settings))
    ]


def whole_sets(*titles: str) -> Grouping:
    """Each data set is one task, always in this order."""

    def grouping(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
        tasks = [ImageTask(title, _of_set(classes, title)) for title in titles]
        for task in tasks:
            if len(task.classes) < 2:
                raise InputError(f"a task needs 2 classes, and this {task.name} has fewer")
        return _ordered(tasks, settings, seed, fixed=len(tasks))

    return grouping


def even(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    """After `first_task` classes, if that is set, which stay first."""
    first, tasks = settings.first_task or 0, tasks_asked(settings)
    head = [_run(classes, 0, first)] if first else []
    rest = tasks - len(head)
    if first and (first < 2 or not rest):
        raise InputError(f"first_task = {first} and tasks = {tasks}: both must be at least 2")
    if first + 2 * rest > len(classes):
        given = f"tasks = {tasks}" + (f" with first_task = {first}" if first else "")
        raise InputError(
            f"{given} is too many for {len(classes)} classes: a task needs at least two"
        )
    cuts = np.array_split(np.arange(first, len(classes)), rest)
    tail = [_run(classes, int(cut[0]), len(cut)) for cut in cuts]
    return _ordered(head + tail, settings, seed, fixed=len(head))


def incremental(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    return even(lucir_order(classes), settings, seed)


def incremental_imagenet(classes: list[str], settings: ImageSettings, seed: int) -> list[ImageTask]:
    return incremental(lucir_hundred(classes), settings, seed)


CUT_EVENLY = (even, incremental, incremental_imagenet)
COUNTED = (*CUT_EVENLY, circles)  # the user says how many tasks


def _of_set(classes: list[str], title: str) -> list[str]:
    return [name for name in classes if name.startswith(f"{title}/")]


def tasks_asked(settings: ImageSettings) -> int:
    if settings.tasks is None:
        raise InputError("this benchmark needs the number of tasks: give --set tasks=N")
    return settings.tasks


def _run(classes: list[str], start: int, size: int, noun: str = "classes") -> ImageTask:
    return ImageTask(f"{noun} {start}-{start + size - 1}", classes[start : start + size])


def _runs(classes: list[str], size: int, noun: str = "classes") -> list[ImageTask]:
    if len(classes) < size:
        raise InputError(f"a task needs {size} {noun}, and the data has {len(classes)}")
    return [_run(classes, start, size, noun) for start in range(0, len(classes) - size + 1, size)]


def _named(groups: dict[str, list[str]], kind: str) -> list[ImageTask]:
    tasks = [ImageTask(name, classes) for name, classes in groups.items() if len(classes) > 1]
    if not tasks:
        raise InputError(f"the data has no {kind} with two classes or more")
    return tasks


def _ordered(
    tasks: list[ImageTask], settings: ImageSettings, seed: int, fixed: int = 0
) -> list[ImageTask]:
    if settings.tasks and settings.tasks > len(tasks):
        raise InputError(f"tasks = {settings.tasks} is too many: the data forms {len(tasks)}")
    if settings.shuffle_tasks:
        order = stream(seed, "task order").permutation(range(fixed, len(tasks)))
        tasks = tasks[:fixed] + [tasks[task] for task in order]
    return tasks[: settings.tasks]
