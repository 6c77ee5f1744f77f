"""Writes small data sets in the on-disk formats of the real ones.

Every class has its own colour, so a network can learn it and a test can tell which class an image
came from. Each writer makes its files in `folder` and returns what --data takes.
"""

import io
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path
from urllib.error import URLError

import numpy as np
from PIL import Image

from atari_cl.tasks.images import sources
from atari_cl.tasks.images.superclasses import CLASSES as CIFAR100_CLASSES

CIFAR10_CLASSES = [
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
]
STL_CLASSES = [
    *("airplane", "bird", "car", "cat", "deer"),
    *("dog", "horse", "monkey", "ship", "truck"),
]
CALTECH_CLASSES = ["accordion", "airplanes", "Faces", "Motorbikes"]
VOC_CLASSES = ["aeroplane", "cat", "train"]

GZIP = {"mode": "w:gz", "compresslevel": 1}
TAR_MODES = {
    ".tar": {"mode": "w"},
    ".gz": GZIP,
    ".tgz": GZIP,
    ".xz": {"mode": "w:xz"},
    ".zst": {"mode": "w:zst"},
}


def isolate(monkeypatch, folder):
    """Makes `folder` the data folder, and every download fail."""

    def offline(*_):
        raise URLError("no network")

    monkeypatch.setenv("ATARI_CL_DATA", str(folder))
    monkeypatch.setattr(sources.utils, "download_url", offline)
    return folder


def colour(label):
    return np.array([label % 6, label // 6 % 6, label // 36 % 6]) * 40 + 25


def labels_of(images):
    """The classes that uint8 (N, 3, H, W) images were drawn for."""
    digits = ((images.float().mean((2, 3)) - 25) / 40).round().long()
    return (digits[:, 0] + 6 * digits[:, 1] + 36 * digits[:, 2]).tolist()


def pictures(classes, each, seed=0, size=(32, 32)):
    """Images (N, H, W, 3) and their labels, with the classes interleaved."""
    labels = np.tile(np.arange(classes), each)
    noise = np.random.default_rng(seed).integers(-15, 16, (len(labels), *size, 3))
    return (np.stack([*map(colour, labels)])[:, None, None] + noise).astype(np.uint8), labels


def encoded(image, kind="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write_files(path, files):
    """A zip, a tar or a folder, by the suffix of `path`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    elif path.suffix in TAR_MODES:
        with tarfile.open(path, **TAR_MODES[path.suffix]) as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


def _official(folder, archive, top, files, packed):
    if packed:
        return write_files(folder / archive, {f"{top}/{name}": files[name] for name in files})
    return write_files(folder / top, files)


class _Python2Pickler(pickle._Pickler):
    """CIFAR was pickled by Python 2, where text and bytes were one type, and by NumPy 1."""

    def save_string(self, value):
        raw = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(raw)) + raw)

    dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def _pickled(content):
    _Python2Pickler(file := io.BytesIO(), protocol=2).dump(content)
    return file.getvalue().replace(b"cnumpy._core.", b"cnumpy.core.")


def _batch(images, labels, key):
    rows = np.ascontiguousarray(images.transpose(0, 3, 1, 2)).reshape(len(images), -1)
    return _pickled({"data": rows, key: labels.tolist(), "batch_label": "a batch"})


def write_cifar10(folder, train=5, test=2, packed=True):
    """`train` and `test` count the images of each class, here and below."""
    batches = zip(*(np.array_split(array, 5) for array in pictures(10, train)), strict=True)
    files = {f"data_batch_{n}": _batch(*batch, "labels") for n, batch in enumerate(batches, 1)}
    files["test_batch"] = _batch(*pictures(10, test, seed=1), "labels")
    files["batches.meta"] = _pickled({"label_names": CIFAR10_CLASSES})
    return _official(folder, "cifar-10-python.tar.gz", "cifar-10-batches-py", files, packed)


def write_cifar100(folder, train=3, test=1, packed=True):
    files = {
        "train": _batch(*pictures(100, train), "fine_labels"),
        "test": _batch(*pictures(100, test, seed=1), "fine_labels"),
        "meta": _pickled({"fine_label_names": CIFAR100_CLASSES}),
    }
    return _official(folder, "cifar-100-python.tar.gz", "cifar-100-python", files, packed)


def write_omniglot(folder, drawings=20, packed=True):
    """Three alphabets of unequal size, in the two official halves."""
    random = np.random.default_rng(0)
    halves = {
        "images_background": {"Greek": 3, "Old_Irish": 2},
        "images_evaluation": {"Angelic": 4},
    }
    for half, alphabets in halves.items():
        files = {}
        for alphabet, characters in alphabets.items():
            for character in range(1, characters + 1):
                for drawing in range(1, drawings + 1):
                    paper = random.random((105, 105)) > 0.02
                    paper[20 * character : 20 * character + 10] = False
                    name = f"{alphabet}/character{character:02}/{character:04}_{drawing:02}.png"
                    files[name] = encoded(paper)
        _official(folder, f"{half}.zip", half, files, packed)
    return folder


def write_cub(folder, classes=40, train=2, test=1, packed=True):
    files, paths, split = {}, [], []
    images, labels = pictures(classes, train + test, size=(24, 36))
    for number, (image, label) in enumerate(zip(images, labels, strict=True), 1):
        path = f"{label + 1:03}.Bird_{label}/Bird_{number:04}.jpg"
        files[f"images/{path}"] = encoded(image, "JPEG")
        paths.append(f"{number} {path}\n")
        split.append(f"{number} {int(number > classes * test)}\n")
    files["images.txt"], files["train_test_split.txt"] = (
        "".join(t).encode() for t in (paths, split)
    )
    return _official(folder, "CUB_200_2011.tgz", "CUB_200_2011", files, packed)


def class_files(names, parts, suffix="png", size=(32, 32)):
    """`parts` maps a prefix, such as "train/" or "", to its number of images in each class."""
    kind = "PNG" if suffix == "png" else "JPEG"
    return {
        f"{part}{names[label]}/{number}.{suffix}": encoded(image, kind)
        for seed, (part, each) in enumerate(parts.items())
        for number, (image, label) in enumerate(
            zip(*pictures(len(names), each, seed, size), strict=True)
        )
    }


def write_stl(folder, train=2, test=1, packed=True):
    files = {"class_names.txt": "\n".join([*STL_CLASSES, ""]).encode(), "unlabeled_X.bin": b""}
    for seed, (part, each) in enumerate({"test": test, "train": train}.items()):
        images, labels = pictures(10, each, seed, size=(96, 96))
        files[f"{part}_X.bin"] = images.transpose(0, 3, 2, 1).tobytes()
        files[f"{part}_y.bin"] = (labels + 1).astype(np.uint8).tobytes()
    return _official(folder, "stl10_binary.tar.gz", "stl10_binary", files, packed)


def write_caltech(folder, each=5, packed=True):
    """Packed, a tar inside a zip. Unpacked, as torchvision leaves it."""
    names = [*CALTECH_CLASSES, "BACKGROUND_Google"]
    images, labels = pictures(len(names), each, size=(24, 36))
    files = {
        f"{names[label]}/image_{number // len(names) + 1:04}.jpg": encoded(image, "JPEG")
        for number, (image, label) in enumerate(zip(images, labels, strict=True))
    }
    files["BACKGROUND_Google/tmp"] = b""
    top = "101_ObjectCategories"
    inner = _official(folder / "caltech101", f"{top}.tar.gz", top, files, packed)
    if not packed:
        return inner
    files = {
        f"caltech-101/{inner.name}": inner.read_bytes(),
        f"__MACOSX/caltech-101/._{inner.name}": b"",
        "caltech-101/Annotations.tar": b"",
    }
    inner.unlink()
    return write_files(inner.with_name("caltech-101.zip"), files)


def voc_annotation(*objects):
    """Each object is a name, the side of its box, and whether it is difficult."""

    def box(side):
        edges = {"xmin": 3, "ymin": 2, "xmax": 3 + side, "ymax": 2 + side}
        return f"<bndbox>{''.join(f'<{k}>{v}</{k}>' for k, v in edges.items())}</bndbox>"

    listed = "".join(
        f"\t<object><name>{name}</name><pose>Left</pose><difficult>{hard:d}</difficult>"
        f"<part><name>head</name>{box(99)}</part>{box(side)}</object>\n"
        for name, side, hard in objects
    )
    owner = "<owner><name>Somebody</name></owner>"
    return f"<annotation>\n\t<folder>VOC2007</folder>{owner}\n{listed}</annotation>\n".encode()


def write_voc(folder, train=3, test=2, packed=True):
    """Every image also holds a small person and a large, difficult chair."""
    for seed, (part, each) in enumerate({"trainval": train, "test": test}.items()):
        images, labels = pictures(len(VOC_CLASSES), each, seed, size=(24, 36))
        numbers = [f"{2 * number + seed:06}" for number in range(len(labels))]
        files = {
            f"ImageSets/Layout/{part}.txt": f"{numbers[0]}\n".encode(),
            f"ImageSets/Main/{part}.txt": "\n".join([*numbers, ""]).encode(),
            f"SegmentationClass/{numbers[0]}.png": encoded(images[0]),
        }
        for number, image, label in zip(numbers, images, labels, strict=True):
            files[f"JPEGImages/{number}.jpg"] = encoded(image, "JPEG")
            files[f"Annotations/{number}.xml"] = voc_annotation(
                ("person", 5, False), (VOC_CLASSES[label], 10, False), ("chair", 20, True)
            )
        _official(folder, f"VOC{part}_06-Nov-2007.tar", "VOCdevkit/VOC2007", files, packed)
    return folder


def write_imagenet(folder, classes=20, train=2, test=1):
    names = [f"n{1440764 + 1000 * label:08}" for label in range(classes)]
    files = class_files(names, {"train/": train, "val/": test}, "JPEG", (36, 24))
    return write_files(folder / "imagenet", files)


def write_class_folders(folder, classes=4, train=5, test=2):
    """With `test=0` there are no train/ and test/ folders."""
    parts = {"train/": train, "test/": test} if test else {"": train}
    return write_files(folder / "mine", class_files([f"class{n}" for n in range(classes)], parts))


def write_npz(folder, classes=4, train=5, test=2, size=(32, 32), **arrays):
    """With `test=0` the arrays are x and y. `arrays` adds or replaces some."""
    content = dict(zip(("x", "y"), pictures(classes, train, 0, size), strict=True))
    if test:
        x_test, y_test = pictures(classes, test, 1, size)
        content = {f"{key}_train": content[key] for key in "xy"}
        content |= {"x_test": x_test, "y_test": y_test}
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "mine.npz", **content | arrays)
    return folder / "mine.npz"


def write_benchmark(name, folder):
    """The smallest data that a benchmark takes, in its official format."""
    writers = {
        "cifar100": [write_cifar100],
        "cifar100-sc": [write_cifar100],
        "cifar10-100": [write_cifar10, write_cifar100],
        "cifar10-regression": [write_cifar10],
        "omniglot": [write_omniglot],
        "cub200": [write_cub],
        "imagenet100": [write_imagenet],
        "split": [write_class_folders],
        "split-cifar10": [write_cifar10],
        "split-cifar100": [write_cifar100],
        "noise-cifar10": [write_cifar10],
        "cifar10-stl10": [write_cifar10, write_stl],
        "caltech-voc": [write_caltech, write_voc],
        "voc-caltech": [write_caltech, write_voc],
        "incremental-cifar100": [write_cifar100],
        "incremental-imagenet100": [lambda folder: write_imagenet(folder, classes=100)],
    }
    paths = [write(folder) for write in writers[name]]
    return paths[0] if len(paths) == 1 else folder
