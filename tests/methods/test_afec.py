from signal import SIGTERM, raise_signal

import pytest
import torch
from killing import same_results
from support import Labelled, classifier_maker, data_of, run, same_in_order, same_tensors, scores

from atari_cl import InputError, Interrupted
from atari_cl.core.importance import estimate
from atari_cl.core.method import TaskInfo
from atari_cl.core.step import Update
from atari_cl.learners.trainer import Trainer, adam
from atari_cl.methods.afec import AFEC
from atari_cl.methods.ewc import EWC
from atari_cl.methods.naive import Naive
from atari_cl.records.run import read_run
from atari_cl.runs.progress import ProgressBar

TASKS = [TaskInfo("a", 2), TaskInfo("b", 3), TaskInfo("c", 2)]
X = torch.randn(12, 3, generator=torch.Generator().manual_seed(0))
Y = torch.arange(12) % 3
BATCHES = torch.arange(12).split(4)


def afec(**settings):
    base = EWC(classifier_maker(), TASKS, EWC.Settings(**{"lambda": 4}))
    return AFEC(classifier_maker(), TASKS, AFEC.Settings(lambda_e=6, **settings), base)


def epoch(phase, rate):
    optimizer = adam(phase.trained_weights, eps=1e-5)
    update = Update(phase, optimizer, 1e-3, torch.float32)  # Fe must not see this clipping
    Trainer(update, lambda rows: Labelled(X[rows], Y[rows]), []).epoch(BATCHES, None, rate)


def summed_squares(net):
    weight = next(net.trunk.parameters())
    losses = (Labelled(X[rows], Y[rows]).loss(net(X[rows])) for rows in BATCHES)
    return sum(torch.autograd.grad(loss, weight)[0] ** 2 for loss in losses)


def test_both_terms_of_the_loss():
    method = afec()
    assert same_tensors(method.expanded.state_dict(), method.base.net.state_dict())
    assert not method.phases(0)[0].penalties
    (phase,) = method.phases(1)
    bias = method.base.net.trunk.stages[0][0].bias
    for penalty, importance, offset in zip(phase.penalties, [2.0, 3.0], [0.5, -1.0], strict=True):
        list(penalty.importance)[1][0] = importance
        list(penalty.anchor)[1][0] = bias[0].item() - offset
    total = sum(penalty.value() for penalty in phase.penalties)
    assert total.item() == pytest.approx(4 / 2 * 2 * 0.5**2 + 6 / 2 * 3 * 1.0**2)


def test_the_papers_fe_is_the_sum_of_unclipped_squares_at_the_new_weights_over_100():
    method = afec(fe="paper")
    for _ in range(2):  # it is renewed each epoch, not added up
        expand, measure, _ = method.phases(1)[0].with_companions
        epoch(expand, 0.1)
        trained = [weight.clone() for weight in method.expanded.parameters()]
        epoch(measure, 0.0)
        assert same_in_order(method.convergence.anchor, trained)
        expected = summed_squares(method.expanded.on(1)) / 100
        torch.testing.assert_close(next(iter(method.convergence.importance)), expected)
    assert not expand.anneal
    assert same_tensors(method.base.net.state_dict(), classifier_maker()().state_dict())


def test_the_default_fe_is_the_mean_square_of_the_training_gradients():
    method = afec()
    epoch(method.phases(1)[0].companion, rate=0.0)
    expected = summed_squares(method.expanded.on(1)) / 3
    torch.testing.assert_close(next(iter(method.convergence.importance)), expected)


def test_a_base_with_several_trunks_is_refused():
    with pytest.raises(InputError, match="one trunk"):
        AFEC(
            classifier_maker(),
            TASKS,
            AFEC.Settings(lambda_e=1),
            Naive(classifier_maker(), TASKS, None),
        )


def test_under_the_sequential_schedule_the_expanded_networks_steps_are_counted_apart(tmp_path):
    folder = run(tmp_path, "afec-ewc", settings={"schedule": "sequential"})
    record = read_run(folder)
    assert record.step == record.phases["train"].steps == record.phases["expand"].steps == 512
    assert scores(folder).step.unique().tolist() == [0, 128, 256, 384, 512]


@pytest.mark.parametrize("pull_head", [False, True])
def test_only_the_current_head_is_ever_pulled(pull_head):
    method = afec(pull_head=pull_head)
    epoch(method.phases(1)[0].companion, rate=0.1)
    importance = dict(zip(method.convergence.weights, method.convergence.importance, strict=True))
    pulled = [bool(importance[head.logits.weight].any()) for head in method.base.net.heads]
    assert pulled == [False, pull_head, False]


def test_a_run_resumes_exactly_from_within_the_first_expansion(tmp_path, monkeypatch):
    settings = {"schedule": "sequential", "checkpoint_seconds": 0}
    whole = run(tmp_path / "whole", "afec-ewc", settings=settings)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            ProgressBar,
            "show",
            lambda _, doing, step: doing == "evaluating" or raise_signal(SIGTERM),
        )
        run(tmp_path / "pieces", "afec-ewc", settings=settings)
    assert read_run(tmp_path / "pieces").phases["expand"].steps == 64
    assert same_results(whole, run(tmp_path / "pieces", "afec-ewc", settings=settings))


@pytest.mark.parametrize("schedule", ["interleaved", "sequential"])
def test_fe_may_be_any_estimator_and_is_renewed_as_the_schedule_says(schedule):
    method = afec(fe="batched-fisher", schedule=schedule)
    expand = method.phases(1)[0].with_companions[0]
    method.expanded.trunk.stages[0][0].bias.data += 0.5
    if schedule == "sequential":
        assert not expand.after_epoch
        expand.end(data_of(X, Y))
    else:
        expand.after_epoch(data_of(X, Y), 0.1)
    expected = estimate("batched-fisher", method.expanded.on(1), data_of(X, Y))
    of_trunk = list(method.convergence.importance)[: len(expected)]
    assert expected[0].any() and same_in_order(of_trunk, expected)
    assert same_in_order(method.convergence.anchor, method.expanded.parameters())
    assert [penalty.moving for penalty in method.phases(1)[-1].penalties] == [False, True]


def test_a_sequential_expansion_pulls_towards_the_weights_that_the_learner_kept():
    method = afec(schedule="sequential")
    expand, main = method.phases(1)
    epoch(expand, 0.1)
    method.expanded.trunk.stages[0][0].bias.data += 0.5
    main.begin(None)
    assert same_in_order(method.convergence.anchor, method.expanded.parameters())


@pytest.mark.parametrize("anneal", [False, True])
def test_the_expanded_network_may_follow_the_main_learning_rate(anneal):
    assert afec(anneal_expanded=anneal).phases(1)[0].companion.anneal == anneal
