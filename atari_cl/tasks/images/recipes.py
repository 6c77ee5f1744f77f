"""What makes each benchmark: its data, its tasks and its normalisation."""

from dataclasses import dataclass

from atari_cl.tasks.images import groups, sources
from atari_cl.tasks.images.sources import CALTECH, CIFAR_10, CIFAR_100, STL_10, VOC, DataSet
from atari_cl.tasks.images.transforms import Moments

# As in the AFEC authors' code.
_CIFAR_10 = Moments((0.4914, 0.4824, 0.4467), (0.2471, 0.2435, 0.2616))
_CIFAR_100 = Moments((0.5071, 0.4867, 0.4408), (0.2675, 0.2565, 0.2761))
_CUB = Moments((0.485, 0.500, 0.432), (0.232, 0.227, 0.266))
IMAGENET_MOMENTS = Moments((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Size:
    classes: int
    train: int
    test: int
    spread: int = 0  # how many fewer training images there may be

    def fits(self, classes: int, train: int, test: int) -> bool:
        lacking = self.train - train
        return (classes, test) == (self.classes, self.test) and 0 <= lacking <= self.spread


@dataclass(frozen=True)
class Recipe:
    data_sets: tuple[DataSet, ...]
    grouping: groups.Grouping
    official: Size | None
    moments: Moments | None = None  # else measured on the data
    test_share: float = 0.2  # held out where the data has no test part
    angles: bool = False


_TEN, _HUNDRED = Size(10, 50_000, 10_000), Size(100, 50_000, 10_000)
_IMAGENET = Size(100, 130_000, 5000, spread=56_800)  # a class has 732 to 1,300 training images
_DOMAINS = Size(101 + 20, 8677 + 5011, 4952)

RECIPES = {
    "cifar100": Recipe((CIFAR_100,), groups.consecutive(5), _HUNDRED, _CIFAR_100),
    "cifar100-sc": Recipe((CIFAR_100,), groups.superclasses, _HUNDRED, _CIFAR_100),
    "cifar10-100": Recipe(
        (CIFAR_10, CIFAR_100), groups.both_cifars, Size(110, 100_000, 20_000), _CIFAR_100
    ),
    "cifar10-regression": Recipe((CIFAR_10,), groups.circles, _TEN, _CIFAR_10, angles=True),
    "omniglot": Recipe(
        (sources.OMNIGLOT,), groups.alphabets, Size(1623, 32_460, 0), test_share=0.1
    ),
    "cub200": Recipe((sources.CUB,), groups.consecutive(20), Size(200, 5994, 5794), _CUB),
    "imagenet100": Recipe((sources.IMAGENET,), groups.imagenet, _IMAGENET, IMAGENET_MOMENTS),
    "split": Recipe((sources.OWN,), groups.even, None),
    "split-cifar10": Recipe((CIFAR_10,), groups.even, _TEN, _CIFAR_10),
    "split-cifar100": Recipe((CIFAR_100,), groups.even, _HUNDRED, _CIFAR_100),
    "noise-cifar10": Recipe(
        (sources.NOISE_AND_CIFAR_10,),
        groups.whole_sets(*sources.NOISE_AND_CIFAR_10.titles),
        Size(20, 100_000, 20_000),
        _CIFAR_10,
    ),
    "cifar10-stl10": Recipe(
        (CIFAR_10, STL_10),
        groups.whole_sets(CIFAR_10.title, STL_10.title),
        Size(20, 55_000, 18_000),
        _CIFAR_10,
    ),
    # Both orders list their sets alike, so they share the decoded images.
    "caltech-voc": Recipe(
        (CALTECH, VOC), groups.whole_sets(CALTECH.title, VOC.title), _DOMAINS, IMAGENET_MOMENTS
    ),
    "voc-caltech": Recipe(
        (CALTECH, VOC), groups.whole_sets(VOC.title, CALTECH.title), _DOMAINS, IMAGENET_MOMENTS
    ),
    "incremental-cifar100": Recipe((CIFAR_100,), groups.incremental, _HUNDRED, _CIFAR_100),
    "incremental-imagenet100": Recipe(
        (sources.LUCIR_IMAGENET,), groups.incremental_imagenet, _IMAGENET, IMAGENET_MOMENTS
    ),
}
