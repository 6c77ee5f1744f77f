"""Finding, reading and caching image files, good and bad."""

import os
import pickle
import re
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from image_files import (
    class_files,
    encoded,
    labels_of,
    pictures,
    voc_annotation,
    write_caltech,
    write_cifar10,
    write_cifar100,
    write_class_folders,
    write_cub,
    write_files,
    write_npz,
    write_omniglot,
    write_stl,
    write_voc,
)
from PIL import Image

from atari_cl.errors import InputError
from atari_cl.records.image_settings import ImageSettings
from atari_cl.tasks.images import load_benchmark, sources, store

CPU = torch.device("cpu")
X, Y = pictures(4, 5)


@pytest.fixture
def decodings(monkeypatch):
    """Makes every set a large one, and lists each time that one is decoded."""
    calls, decode = [], store.decode_into
    monkeypatch.setattr(store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(store, "decode_into", lambda *args: calls.append(decode(*args)))
    return calls


def load(data, name="split", **changes):
    return load_benchmark(name, data, ImageSettings(tasks=1, **changes), 0)


def everything(benchmark, part="test"):
    samples = benchmark.samples([0], part, CPU)
    return samples.take(torch.arange(len(samples)))[:2]


def refusal(data, name="split"):
    with pytest.raises(InputError) as error:
        load(data, name)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("path", "parts", "tests"),
    [
        ("mine", {"": 5}, 1),
        (".mine", {"train/": 5}, 1),
        ("mine", {"Train/": 3, "VAL/": 2}, 2),
        ("mine", {"train/": 3, "valid/": 1, "test/": 4}, 4),
        ("mine.zip", {"export/v1/train/": 3, "export/v1/test/": 2}, 2),
        ("mine.tgz", {"./": 10}, 2),
    ],
)
def test_class_folders(tmp_path, path, parts, tests):
    classes = ["c2", "C10", "train", "été"]
    files, part = class_files(classes, parts), next(iter(parts))
    clutter = ["c2/._0.png", "c2/notes.txt", ".git/x.png", "__MACOSX/c2/0.png", "preview.png"]
    benchmark = load(write_files(tmp_path / path, files | {part + name: b"?" for name in clutter}))
    assert benchmark.tasks[0].classes == classes
    images, labels = everything(benchmark)
    assert labels_of(images) == labels.tolist() == np.repeat(range(4), tests).tolist()


def test_unlabelled_test_images_are_left_out_with_a_warning(tmp_path, caplog):
    files = class_files("ab", {"train/": 5}) | {"test/0.png": encoded(X[0])}
    assert everything(load(write_files(tmp_path / "mine", files)))[1].tolist() == [0, 1]
    assert "test/ are not used" in caplog.text


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    folder = write_class_folders(tmp_path, test=0)
    checksum = load(folder).checksum
    (folder / "class0").symlink_to((folder / "class0").rename(tmp_path / "elsewhere"))
    (folder / "class1/up").symlink_to(folder)
    assert load(folder).checksum == checksum


def rotated():
    image, exif = Image.new("RGB", (40, 40), "white"), Image.Exif()
    image.paste((200, 100, 50), (0, 0, 20, 40))  # the left half, which the tag turns to the top
    exif[0x0112] = 6
    return encoded(image, "JPEG", exif=exif, quality=95)


def palette():
    image = Image.new("P", (9, 9), 1)
    image.putpalette([0, 0, 0, 200, 100, 50])
    return image


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (encoded(Image.new("L", (5, 70), 90)), (90, 90, 90)),
        (encoded(Image.new("1", (1, 1), 1)), (255, 255, 255)),
        (encoded(Image.new("CMYK", (300, 200), (55, 155, 205, 0)), "JPEG"), (200, 100, 50)),
        (encoded(palette(), "GIF"), (200, 100, 50)),
        (encoded(palette(), transparency=1), (255, 255, 255)),
        (encoded(Image.new("RGBA", (32, 32), (200, 0, 0, 128))), (227, 127, 127)),
        (encoded(Image.new("LA", (32, 32), (0, 0))), (255, 255, 255)),
        (encoded(np.full((20, 20), 90 * 257, np.uint16)), (90, 90, 90)),
        (encoded(np.full((20, 20), 0.2, np.float32), "TIFF"), (51, 51, 51)),
        (rotated(), (200, 100, 50)),
    ],
    ids=["grey", "bit", "cmyk", "gif", "clear gif", "alpha", "grey alpha", "16", "float", "exif"],
)
def test_any_kind_of_image_has_its_colour(tmp_path, content, expected):
    files = class_files("ab", {"train/": 2, "test/": 1}) | {"test/a/0.png": content}
    images, _ = everything(load(write_files(tmp_path / "mine", files)))
    assert images[0, :, 2, 29].tolist() == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("path", ["mine", "mine.zip"])
@pytest.mark.parametrize("content", [b"", encoded(X[0])[:200], encoded(X[0], "EPS")], ids=len)
def test_a_broken_image_is_named(tmp_path, path, content):
    data = write_files(tmp_path / path, class_files("ab", {"": 3}) | {"b/bad.png": content})
    assert refusal(data).startswith(f"{data}/b/bad.png is a broken image")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": b""}, "holds no images"),
        ({"0.png": b"", "1.png": b""}, "one folder per class"),
        (class_files("a", {"": 3}), "one folder per class"),
        (class_files("ab", {"": 3}) | {"c/notes.txt": b""}, "'c' has no images"),
        (class_files("ab", {"": 3}) | class_files("c", {"": 2}), "'c' has too few images: 2"),
        (class_files("abc", {"train/": 2}) | class_files("ab", {"test/": 1}), "'c' has no test"),
        (class_files("ab", {"train/": 2}) | class_files("abc", {"test/": 1}), "'c' has too few"),
    ],
)
def test_bad_folders(tmp_path, files, message):
    assert message in refusal(write_files(tmp_path / "mine", files))


@pytest.mark.parametrize("name", ["a.npz", "a.zip", "a.tgz", "a.csv"])
def test_absent_and_cut_files(tmp_path, name):
    path = tmp_path / name
    assert refusal(path) == f"{path}: No such file or directory"
    whole = write_cifar10(tmp_path) if name == "a.tgz" else write_npz(tmp_path)
    for length in (0, 10, 30_000):
        path.write_bytes(whole.read_bytes()[:length])
        assert refusal(path).startswith(str(path))


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tar.xz", "a.tar.zst"])
def test_a_damaged_packed_tar_is_refused_and_not_read_in_part(tmp_path, name):
    path = write_files(tmp_path / name, class_files("abcd", {"": 5}))
    whole = path.read_bytes()
    assert load(path).count(0, "test") == 4
    for start in range(1000, len(whole) - 100, len(whole) // 9):
        path.write_bytes(whole[:start] + bytes(100) + whole[start + 100 :])
        assert refusal(path).startswith(str(path))


def test_a_tar_that_breaks_off_between_two_files_is_refused(tmp_path):
    path = write_files(tmp_path / "a.tar", class_files("abcd", {"": 5}))
    with tarfile.open(path) as archive:
        whole, last = path.read_bytes(), archive.getmembers()[-1].offset
    for content in whole[:last], whole[: last + 9], whole[:last] + b"?" + whole[last + 1 :]:
        path.write_bytes(content)
        assert refusal(path) == f"{path} is damaged or incomplete: its list of files breaks off"


def test_incomplete_official_sets(tmp_path):
    cifar, cub = write_cifar10(tmp_path, packed=False), write_cub(tmp_path, 2, packed=False)
    (cifar / "data_batch_2").write_bytes((cifar / "data_batch_2").read_bytes()[:999])
    assert "data_batch_2 is not a CIFAR file" in refusal(cifar)
    (cifar / "data_batch_2").unlink()
    assert "data_batch_2 is missing" in refusal(cifar)
    (cub / "images/001.Bird_0/Bird_0001.jpg").unlink()
    assert "Bird_0001.jpg is missing" in refusal(cub)
    (cub / "train_test_split.txt").write_text("1 0\n")
    assert "do not match" in refusal(cub)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("test_y.bin", None, "STL-10's test_y.bin is missing"),
        ("train_X.bin", b"cut", "train_X.bin and train_y.bin do not match"),
        ("test_y.bin", bytes(range(10)), "class_names.txt and test_y.bin do not match"),
        ("class_names.txt", b"cat\ndog\n", "class_names.txt and train_y.bin do not match"),
        ("class_names.txt", b"cat\n" * 10, "repeats a name"),
        ("ImageSets/Main/test.txt", None, "test.txt is missing; it is in the archive VOCtest"),
        ("ImageSets/Main/test.txt", b"", "test.txt lists no images"),
        ("JPEGImages/000002.jpg", None, "JPEGImages/000002.jpg is missing"),
        ("Annotations/000002.xml", b"<annotation><obj", "000002.xml is not a list of objects"),
        ("Annotations/000002.xml", voc_annotation(), "000002.xml is not a list of objects"),
        ("Annotations/000002.xml", voc_annotation(("", 1, False)), "is not a list of objects"),
    ],
    ids=lambda _: "",
)
def test_damaged_stl10_and_voc(tmp_path, file, content, message):
    if "/" in file:
        folder = write_voc(tmp_path, packed=False) / "VOCdevkit/VOC2007"
    else:
        folder = write_stl(tmp_path, packed=False)
    (folder / file).unlink() if content is None else (folder / file).write_bytes(content)
    assert message in refusal(folder)


def test_a_voc_image_with_only_difficult_objects_takes_the_largest(tmp_path):
    folder = write_voc(tmp_path, packed=False) / "VOCdevkit/VOC2007"
    hard = voc_annotation(("aeroplane", 4, True), ("train", 9, True))
    (folder / "Annotations/000001.xml").write_bytes(hard)
    assert everything(load(folder))[1].bincount().tolist() == [1, 2, 3]


@pytest.mark.parametrize("length", [0, 30, 3000])
def test_a_cut_archive_inside_caltechs_is_named(tmp_path, length):
    name = f"caltech-101/{sources.CALTECH_TAR}"
    inner = zipfile.Path(write_caltech(tmp_path), name).read_bytes()
    data = write_files(tmp_path / "cut.zip", {name: inner[:length]})
    assert refusal(data).startswith(f"{data}/{name} is ")


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("order", "CF")
def test_cifar_batches_in_any_pickle_protocol_and_array_order(tmp_path, protocol, order):
    cifar = write_cifar10(tmp_path, packed=False)
    checksum = load(cifar).checksum
    images, labels = pictures(10, 2, seed=1)
    data = np.array(images.transpose(0, 3, 1, 2).reshape(20, -1), order=order)
    batch = {"data": data, "labels": labels.tolist()}
    (cifar / "test_batch").write_bytes(pickle.dumps(batch, protocol))
    assert load(cifar).checksum == checksum


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_pickles_run_no_code(tmp_path):
    payload = MakesAFolder(tmp_path / "ran")
    cifar = write_cifar100(tmp_path, packed=False)
    (cifar / "train").write_bytes(pickle.dumps({"data": payload}))
    assert re.search(r"train is not a CIFAR file: it asks to run '\w+.mkdir'", refusal(cifar))
    assert "not a plain array" in refusal(write_npz(tmp_path, class_names=np.array([payload])))
    assert not (tmp_path / "ran").exists()


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    pixels=st.sampled_from([X, X / 255, X.astype(np.int64), (X / 255).astype(np.float16)]),
    axes=st.sampled_from([(0, 1, 2, 3), (0, 3, 1, 2)]),
    numbers=st.lists(st.integers(0, 999), min_size=4, max_size=4, unique=True).map(sorted),
    kind=st.sampled_from([np.int16, np.float32, "U", "S"]),
    shape=st.sampled_from([(20,), (20, 1)]),
)
def test_every_way_to_write_arrays_is_the_same_data(
    tmp_path_factory, pixels, axes, numbers, kind, shape
):
    folder = tmp_path_factory.mktemp("arrays")
    y = np.array(numbers)[Y].astype(kind).reshape(shape)
    benchmark = load(write_npz(folder / "a", test=0, x=pixels.transpose(axes), y=y))
    assert benchmark.tasks[0].classes == [*map(str, numbers)]
    assert benchmark.checksum == load(write_npz(folder / "b", test=0)).checksum


@pytest.mark.parametrize(
    ("y", "given", "classes"),
    [(Y, "dcba", "dcba"), (Y + 1, "dcba", "dcba"), (2 * Y, "abcdefgh", "aceg")],
)
def test_class_names(tmp_path, y, given, classes):
    benchmark = load(write_npz(tmp_path, test=0, y=y, class_names=list(given)))
    assert benchmark.tasks[0].classes == list(classes)
    assert labels_of(everything(benchmark)[0]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X.astype(float)}, "x runs from 10 to 160"),
        ({"x": np.full(X.shape, np.nan)}, "x runs from nan"),
        ({"x": X.reshape(20, -1)}, "x has shape (20, 3072)"),
        ({"x": X[:0]}, "x has shape (0, 32, 32, 3)"),
        ({"y": Y[1:]}, "x has 20 images but y has 19 labels"),
        ({"y": np.eye(4)[Y]}, "y has shape (20, 4)"),
        ({"y": Y / 2}, "whole numbers or text"),
        ({"x_test": X}, "no array y_test"),
        ({"class_names": list("ab")}, "the label '3' is not an index"),
        ({"class_names": list("abca")}, "repeats 'a'"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    assert message in refusal(write_npz(tmp_path, test=0, **arrays))


@pytest.mark.parametrize(
    ("name", "url", "place"),
    [
        ("cifar100", "cs.toronto.edu", "cifar-100-python.tar.gz"),
        ("omniglot", "brendenlake/omniglot", "omniglot-py/images_evaluation.zip"),
        ("cub200", "caltech.edu", "CUB_200_2011.tgz"),
        ("imagenet100", "image-net.org", "imagenet"),
        ("noise-cifar10", "cs.toronto.edu", "cifar-10-python.tar.gz"),
        ("caltech-voc", "data.caltech.edu", "caltech101/caltech-101.zip"),
    ],
)
def test_a_missing_set_says_where_to_get_it_and_put_it(data_folder, name, url, place):
    message = refusal(None, name)
    assert url in message and str(data_folder / place) in message


@pytest.mark.parametrize(
    ("name", "first", "url", "place"),
    [
        ("cifar10-stl10", write_cifar10, "stanford.edu", "stl10_binary.tar.gz"),
        ("voc-caltech", write_caltech, "ox.ac.uk", "VOCtest_06-Nov-2007.tar"),
    ],
)
def test_so_does_the_second_set_of_two(data_folder, name, first, url, place):
    first(data_folder)
    message = refusal(None, name)
    assert url in message and str(data_folder / place) in message


def test_split_needs_data_and_a_preset_needs_one_copy(tmp_path):
    assert "needs --data" in refusal(None)
    write_files(tmp_path, {"cifar100-a.npz": b"", "CIFAR_100.zip": b""})
    assert "more than one CIFAR-100" in refusal(tmp_path, "cifar100")


def test_sets_are_found_in_the_data_folder(data_folder):
    write_omniglot(data_folder / "omniglot-py", drawings=3)
    write_cub(data_folder, classes=20, packed=False)
    assert load(None, "omniglot", shuffle_tasks=False).tasks[0].name == "Angelic"
    assert load(None, "cub200").tasks[0].name == "classes 0-19"


def test_a_download_counts_only_once_it_is_complete(monkeypatch):
    urls = []

    def download(url, folder, filename, md5):
        urls.append(url)
        if len(urls) == 1:
            Path(folder, filename).write_bytes(b"half")
            raise RuntimeError("File not found or corrupted.")
        write_cifar10(Path(folder))

    monkeypatch.setattr(sources.utils, "download_url", download)
    assert "could not be downloaded" in refusal(None, "cifar10-regression")
    for _ in range(2):
        assert "truck" in load(None, "cifar10-regression").tasks[0].classes
    assert [url.rpartition("/")[2] for url in urls] == ["cifar-10-python.tar.gz"] * 2


def test_runs_that_start_together_decode_once(tmp_path, decodings):
    data = write_class_folders(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        benchmarks = list(pool.map(load, [data] * 4))
    store._open.cache_clear()  # as in a new process
    for benchmark in [*benchmarks, load(data)]:
        assert labels_of(everything(benchmark)[0]) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert len(decodings) == 1


def test_a_changed_image_replaces_the_cache(tmp_path, data_folder, decodings):
    data = write_class_folders(tmp_path)
    before = load(data)
    (data / "test/class0/0.png").write_bytes(encoded(X[3]))
    after = load(data)
    assert [labels_of(everything(each)[0])[0] for each in (before, after)] == [0, 3]
    assert before.checksum != after.checksum
    assert len(list(data_folder.glob("decoded/*.pixels"))) == 1


def test_noise_does_not_push_its_set_out_of_the_cache(tmp_path, decodings):
    data = write_cifar10(tmp_path)
    for name in ["noise-cifar10", "split-cifar10"] * 2:
        store._open.cache_clear()
        load(data, name)
    assert len(decodings) == 2


def test_a_cut_cache_is_made_again_and_a_failed_one_leaves_nothing(
    tmp_path, data_folder, decodings
):
    data = write_class_folders(tmp_path)
    checksum = load(data).checksum
    store._open.cache_clear()
    next(data_folder.glob("decoded/*.pixels")).write_bytes(b"cut")
    assert (load(data).checksum, len(decodings)) == (checksum, 2)
    (data / "test/class0/0.png").write_bytes(b"")
    assert "0.png is a broken image" in refusal(data)
    assert {path.suffix for path in data_folder.glob("decoded/*")} <= {".lock"}


def test_an_unusable_data_folder_is_named(tmp_path, data_folder, decodings):
    data_folder.write_text("a file")
    assert "set ATARI_CL_DATA" in refusal(write_npz(tmp_path))


def test_a_large_set_goes_to_the_device_task_by_task(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(store, "UPLOAD_ROWS", 2)
    large = store.open_store(sources.locate([sources.OWN], write_npz(tmp_path)), 32)
    rows = np.array([20, 3, 9, 3])
    assert len(large.on(torch.device("meta"), rows)[0]) == 3
    images, places = large.copy(CPU, rows)
    assert np.array_equal(images[places], large.pixels[rows])
