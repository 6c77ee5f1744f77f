"""Reads PASCAL VOC as a set with one label per image: the class of its largest object."""

from xml.etree import ElementTree

from atari_cl.errors import InputError
from atari_cl.tasks.images.files import File, Name, Tree
from atari_cl.tasks.images.listing import Item, Listing, from_items

_LISTS = ("ImageSets", "Main")  # Layout/ and Segmentation/ hold shorter lists of the same names


def is_voc(tree: Tree) -> bool:
    return any(folder[-2:] == _LISTS for folder in tree.folders)


def read_voc(tree: Tree, where: str) -> Listing:
    items = []
    for part in ("trainval", "test"):
        root = _root(tree, part, where)
        index = tree.files[*root, *_LISTS, f"{part}.txt"]
        if not (numbers := index.read().decode("utf-8-sig", "replace").split()):
            raise InputError(f"{index.path} lists no images")
        for number in numbers:
            image, notes = (
                tree.needed((*root, folder, name), where, f"VOC's {folder}/{name}")
                for folder, name in (
                    ("JPEGImages", f"{number}.jpg"),
                    ("Annotations", f"{number}.xml"),
                )
            )
            items.append(Item(image, _largest_object(notes), part == "test"))
    return from_items(items)


def _root(tree: Tree, part: str, where: str) -> Name:
    """Each part comes in an archive of its own."""
    for name in tree.files:
        if name[-3:] == (*_LISTS, f"{part}.txt"):
            return name[:-3]
    raise InputError(
        f"{where}: VOC's {'/'.join(_LISTS)}/{part}.txt is missing; it is in the archive VOC{part}"
    )


def _largest_object(notes: File) -> str:
    """Objects marked as difficult count only where there is no other."""
    content = notes.read()
    try:
        return max(map(_ranked, ElementTree.fromstring(content).findall("object")))[-1]
    except ElementTree.ParseError, ValueError, LookupError:
        raise InputError(f"{notes.path} is not a list of objects with names and boxes") from None


def _ranked(thing: ElementTree.Element) -> tuple[bool, float, str]:
    left, right, top, bottom = (
        float(thing.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "xmax", "ymin", "ymax")
    )
    if not (name := thing.findtext("name", "").strip()):
        raise ValueError("no name")
    return not int(thing.findtext("difficult") or 0), (right - left) * (bottom - top), name
