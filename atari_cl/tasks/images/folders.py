"""Reads class folders, and the two layouts built on them: CUB's and Omniglot's."""

import logging
from collections.abc import Iterable

from atari_cl.errors import InputError
from atari_cl.tasks.images.decoding import SUFFIXES
from atari_cl.tasks.images.files import File, Name, Tree
from atari_cl.tasks.images.listing import Item, Listing, from_items, natural

TRAIN = ("train", "training")
TEST = ("test", "testing", "val", "valid", "validation")  # by preference

log = logging.getLogger(__name__)


def read_class_folders(tree: Tree, where: str) -> Listing:
    images = _images(tree, where)
    roots = _roots(images, where)
    items = [
        Item(images[name], name[len(root)], test)
        for root, test in zip(roots, (False, True), strict=False)
        for name in _below(root, images, depth=2)
    ]
    folders = {name[len(root)] for root in roots for name in _below(root, tree.folders, depth=1)}
    return Listing(sorted(folders, key=natural), items)


def read_alphabets(tree: Tree, where: str) -> Listing:
    """Classes are named alphabet/character, however deep those two folders lie."""
    images = _images(tree, where)
    return from_items([Item(images[name], "/".join(name[1:-1][-2:]), False) for name in images])


def read_cub(tree: Tree, root: Name, where: str) -> Listing:
    def file(*name: str) -> File:
        return tree.needed((*root, *name), where, f"CUB's {'/'.join(name)}")

    try:
        paths, trains = (
            dict(line.split(maxsplit=1) for line in file(name).read().decode().splitlines() if line)
            for name in ("images.txt", "train_test_split.txt")
        )
        rows = [(path.split("/"), not int(trains[number])) for number, path in paths.items()]
    except InputError:
        raise
    except ValueError, KeyError:
        raise InputError(f"{where}: images.txt and train_test_split.txt do not match") from None
    return from_items([Item(file("images", *name), name[0], test) for name, test in rows])


def _images(tree: Tree, where: str) -> dict[Name, File]:
    names = [name for name in tree.files if name[-1].lower().endswith(SUFFIXES)]
    if not names:
        raise InputError(f"{where} holds no images; unpack them into one folder per class")
    return {name: tree.files[name] for name in sorted(names, key=lambda n: natural("/".join(n)))}


def _below(root: Name, names: Iterable[Name], depth: int) -> list[Name]:
    return [name for name in names if len(name) >= len(root) + depth and name[: len(root)] == root]


def _roots(images: Iterable[Name], where: str) -> list[Name]:
    """The folder of the training classes, then that of the test classes if there is one."""
    root: Name = ()
    while len(tops := {name[len(root)] for name in _below(root, images, depth=2)}) == 1:
        root = (*root, *tops)
    if not tops:
        raise InputError(f"{where}: the images must be in one folder per class, at least two")
    # A folder named "train" that holds the images itself is a class, as in CIFAR-100.
    nested = {name[len(root)].lower(): name[len(root)] for name in _below(root, images, depth=3)}
    train, test = ([nested[name] for name in names if name in nested] for names in (TRAIN, TEST))
    if not train:
        if nested:
            log.warning("%s: %s/ is one class, with its subfolders", where, min(nested.values()))
        return [root]
    used = train[:1] + test[:1]
    for top in sorted(tops - set(used)):
        log.warning("%s: the images in %s/ are not used", where, top)
    return [(*root, top) for top in used]
