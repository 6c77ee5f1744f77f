"""The metrics of continual learning, on plain arrays.

`matrix[t, i]` is one run's score on task i after training task t. An undefined value is NaN,
never 0, and a sum or mean over tasks covers the tasks on which it is defined.
"""

from math import nan

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def ratio(scores: ArrayLike, reference: ArrayLike) -> Array:
    """Undefined where the reference is not positive: there a better score gives a lower ratio."""
    reference = np.asarray(reference, dtype=float)
    return np.asarray(scores, dtype=float) / np.where(reference > 0, reference, nan)


def rescaled(scores: ArrayLike, zero: ArrayLike, one: ArrayLike) -> Array:
    zero = np.asarray(zero)
    return ratio(np.asarray(scores) - zero, np.asarray(one) - zero)


def task_mean(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else nan


def peaks(curve: Array) -> Array:
    """Each task's highest point on a curve of evaluations × tasks. Of fine-tuning's, r_i."""
    return np.fmax.reduce(curve, axis=0, initial=nan)


def nar(scores: Array, normaliser: Array) -> Array:
    """Normalized accumulated reward, over the last axis. Tasks not yet seen hold NaN."""
    rewards = ratio(scores, normaliser)
    return np.where(np.isnan(rewards).all(axis=-1), nan, np.nansum(rewards, axis=-1))


def plasticity(matrix: Array, normaliser: Array) -> float:
    return task_mean(ratio(matrix.diagonal(), normaliser)[1:])


def stability(matrix: Array) -> float:
    return task_mean(ratio(matrix[-1], matrix.diagonal())[:-1])


def acc(matrix: Array, after: int = -1) -> float:
    """The mean score on the tasks seen, after the last task or after task `after`."""
    return task_mean(matrix[after, : after % len(matrix) + 1])


def pooled(scores: Array, images: Array) -> Array:
    """Accuracy on the images of all tasks together, over the last axis. Unseen tasks hold NaN."""
    return ratio(np.nansum(scores * images, axis=-1), (~np.isnan(scores) * images).sum(axis=-1))


def average_incremental_accuracy(matrix: Array, images: Array) -> float:
    """iCaRL's: the mean over all tasks' ends, the first too, of the accuracy on all seen."""
    return float(pooled(np.where(np.tri(len(matrix)), matrix, nan), images).mean())


def bwt(matrix: Array) -> float:
    return task_mean((matrix[-1] - matrix.diagonal())[:-1])


def forgetting(matrix: Array) -> float:
    """The mean drop from a task's best score at an earlier task's end to its final score."""
    return task_mean(
        np.array([matrix[i:-1, i].max() - matrix[-1, i] for i in range(len(matrix) - 1)])
    )


def fwt_untrained(matrix: Array, untrained: Array) -> float:
    """A task's score just before its training, against an untrained network's."""
    return task_mean(matrix.diagonal(1) - untrained[1:])


def fwt_scratch(matrix: Array, scratch: Array) -> float:
    """A task's score after its training, against that of a network trained on it alone."""
    return task_mean((matrix.diagonal() - scratch)[1:])


def anterograde_forgetting(matrix: Array, joint: Array, scratch: Array) -> float:
    """CMN's AF. `joint` is the matrix of joint training on the tasks so far."""
    terms = [
        acc(matrix, i) - acc(joint, i) + matrix[i, i] - scratch[i] for i in range(1, len(matrix))
    ]
    return task_mean(np.array(terms))
