"""Knowledge distillation: of logits, of features and of feature maps."""

import torch
from torch import Tensor
from torch.nn import functional


def soft_cross_entropy(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """The cross-entropy between two sets of logits, both softened by `temperature`."""
    targets = (teacher.detach() / temperature).softmax(dim=1)
    return functional.cross_entropy(student / temperature, targets)


def feature_drift(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean of 1 − cosine between two sets of features."""
    return 1 - functional.cosine_similarity(student.float(), teacher.detach().float()).mean()


def pooled_drift(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean distance between two sets of maps, squared and summed along rows and columns."""

    def pooled(maps: Tensor) -> Tensor:
        energy = maps.movedim(1, -1).square()  # so the gradient is channels-last too
        sums = energy.sum(2).flatten(1), energy.sum(1).flatten(1)
        return functional.normalize(torch.cat(sums, dim=1).float())

    return (pooled(student) - pooled(teacher.detach())).norm(dim=1).mean()
