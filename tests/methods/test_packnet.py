import pytest
import torch
from support import TRIPLE, classifier_maker, image_maker, run, same_tensors

from atari_cl.core.method import TaskInfo
from atari_cl.methods.packnet import PackNet
from atari_cl.runs import checkpoints

TASKS = [TaskInfo(name, outputs) for name, outputs in zip("abc", (2, 3, 2), strict=True)]
WEIGHTS = [[1.0, -6.0, 3.0], [5.0, 2.0, -4.0]]


def pruned_once(**settings):
    method = PackNet(classifier_maker(widths=(2,)), TASKS, PackNet.Settings(**settings))
    method.weights[0].data.copy_(torch.tensor(WEIGHTS))
    method.phases(0)[1].begin(None)
    return method


@pytest.mark.parametrize(
    ("prune", "expected"), [("even", [[0, -6, 0], [5, 0, 0]]), (0.5, [[0, -6, 0], [5, 0, -4]])]
)
def test_the_smallest_weights_are_given_back(prune, expected):
    assert pruned_once(prune=prune).weights[0].tolist() == expected


def test_a_task_prunes_its_own_weights_and_is_scored_without_later_ones():
    method = pruned_once()
    (weight, bias), (train, retrain) = method.weights, method.phases(1)
    first_bias = bias.clone()
    train.begin(None)
    with torch.no_grad():
        assert weight.count_nonzero() == 6  # the free ones are drawn anew
        weight.copy_(torch.tensor([[0.1, 9, -0.4], [9, 0.3, 0.2]]))
        bias += 9
        train.after_step([])
    retrain.begin(None)
    first, second = (next(method.predictor(task).parameters()) for task in (0, 1))
    assert first.tolist() == [[0, -6, 0], [5, 0, 0]]
    assert torch.equal(second, torch.tensor([[0, -6, -0.4], [5, 0.3, 0]]))
    assert torch.equal(bias, first_bias)


def test_it_forgets_nothing_even_with_adams_moments_kept(tmp_path):
    folder = run(tmp_path, "packnet", TRIPLE, {"keep_optimizer": True})
    saved = [checkpoints.read(checkpoints.weights_path(folder, task)) for task in range(3)]
    for task in range(2):
        assert same_tensors(saved[task]["trunks"][task], saved[2]["trunks"][task])
        assert not same_tensors(saved[2]["trunks"][task], saved[2]["trunks"][task + 1])


def test_weights_of_one_size_are_still_shared_out():
    method = pruned_once()
    method.phases(1)[1].begin(None)  # all its weights are zero
    assert next(iter(method.owners)).flatten().long().bincount().tolist() == [2, 2, 2]


def test_each_task_keeps_its_batch_norm_statistics():
    method, x = PackNet(image_maker("resnet8"), TASKS, PackNet.Settings()), torch.randn(4, 3, 8, 8)
    outputs = []
    for task in range(2):
        for phase in method.phases(task):
            phase.begin(None)
            phase.net.train()(x + task)
            phase.after_epoch(None, 0)
        outputs.append(method.predictor(0).eval()(x).logits)
        assert torch.equal(method.predictor(task).eval()(x).logits, phase.net.eval()(x).logits)
    assert torch.equal(*outputs)
