import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax
from support import Labelled, classifier_maker, data_of, same_in_order

from atari_cl.core.importance import estimate
from atari_cl.core.method import TaskInfo
from atari_cl.methods.pnc import PnC
from atari_cl.nets.transfer import Adapter

TASKS = [TaskInfo("a", 2), TaskInfo("b", 3), TaskInfo("c", 2)]
X = torch.randn(6, 3, generator=torch.Generator().manual_seed(0))


def pnc():
    settings = {"lambda": 4, "decay": 0.7, "estimator": "summed-fisher"}
    return PnC(classifier_maker(), TASKS, PnC.Settings(**settings))


def test_the_adapter_is_a_gated_perceptron_at_each_position():
    torch.manual_seed(0)
    adapter = Adapter(8).double()
    alpha, v, c, u = (weight.detach().numpy() for weight in adapter.parameters())
    assert 0 < alpha.min() < alpha.max() < 0.1
    active, base = torch.rand(2, 2, 8, 3, 4).double()
    hidden = (np.einsum("oc,ncxy->noxy", v, base) + c[:, None, None]).clip(min=0)
    expected = active.numpy() + np.einsum("o,oc,ncxy->noxy", alpha, u, hidden)
    np.testing.assert_allclose(adapter(active, base).detach(), expected)


def test_the_base_distils_a_teacher_that_does_not_move_with_it():
    method = pnc()
    progress, compress = method.phases(1)
    progress.begin(None)
    teacher = progress.net(X).logits.detach().numpy()
    for weight in compress.trained_weights:
        weight.data += 0.3
    student = method.long.on(1)(X).logits.detach().numpy()
    expected = -(softmax(teacher, axis=1) * log_softmax(student, axis=1)).sum(1).mean()
    assert compress.loss(Labelled(X, None)).item() == pytest.approx(expected, rel=1e-5)
    assert set(compress.trained_weights) == set(method.long.on(1).parameters())
    assert (progress.penalties, compress.penalties) == ((), [method.penalty])


def test_the_old_fisher_decays_and_the_anchor_is_the_latest_base():
    method, fishers = pnc(), []
    for task in range(2):
        method.long.trunk.stages[0][0].bias.data += 0.5
        fishers.append(estimate("summed-fisher", method.long.on(task), data_of(X)))
        method.phases(task)[1].end(data_of(X))
    for found, first, second in zip(method.penalty.importance, *fishers, strict=True):
        assert first.any()
        torch.testing.assert_close(found, 0.7 * first + second)
    assert same_in_order(method.penalty.anchor, method.long.trunk.parameters())
