"""CLEAR, Reset & Distill, and the frame memory that they share."""

import json
from math import log

import pytest
import torch
from support import TRIPLE, Labelled, data_of, final_state, run, same_tensors

from atari_cl.core.method import TaskInfo
from atari_cl.errors import InputError
from atari_cl.methods.clear import CLEAR
from atari_cl.methods.reset_distill import ResetDistill
from atari_cl.nets.policy import PolicyMaker

TASKS = [TaskInfo(name, 2) for name in "abc"]
MAKER = PolicyMaker((1,), False, [2, 2, 2], "nature", 4, 0, torch.device("cpu"))
BATCH = Labelled(torch.ones(4, 1), torch.zeros(4, dtype=torch.long))


def answer(head, first_action, value=0.0):
    """Make a head give this probability and value, whatever it sees."""
    head.logits.weight.data.zero_()
    head.value.weight.data.zero_()
    head.logits.bias.data.copy_(torch.tensor([first_action, 1 - first_action]).log())
    head.value.bias.data.fill_(value)


def cross_entropy(p, q):
    return -p * log(q) - (1 - p) * log(1 - q)


def finish(method, task):
    (phase,) = method.phases(task)
    phase.after_epoch(data_of(torch.ones(3, 1)), 0)
    phase.end(None)


def test_clears_loss_clones_the_policies_and_values_of_each_tasks_end():
    method = CLEAR(MAKER, TASKS, CLEAR.Settings(memory=4, policy_cloning=2, value_cloning=3))
    for task, then in enumerate([(0.9, 1.0), (0.2, -2.0)]):
        answer(method.net.head(task), *then)
        finish(method, task)
    for task, now in enumerate([(0.6, 1.5), (0.5, 0.0), (0.25, 0.0)]):
        answer(method.net.head(task), *now)
    policies, values = cross_entropy(0.9, 0.6) + cross_entropy(0.2, 0.5), 0.5**2 + 2**2
    expected = -log(0.25) + (2 * policies + 3 * values) / 2
    assert method.phases(2)[0].loss_on(BATCH).item() == pytest.approx(expected)


def test_the_student_learns_from_the_teachers_and_not_from_its_former_self():
    method = ResetDistill(MAKER, TASKS, ResetDistill.Settings(memory=4))
    answer(method.student.head(0), 0.7)  # the first task's teacher
    finish(method, 0)
    answer(method.student.head(0), 0.5)
    for task, (taught, learnt) in enumerate([(0.9, 0.6), (0.2, 0.3)], 1):
        answer(method.teacher.head(task), taught, value=7)
        answer(method.student.head(task), learnt)
    finish(method, 1)
    loss = method.phases(2)[0].companion.loss_on(BATCH)
    expected = cross_entropy(0.7, 0.5) + cross_entropy(0.9, 0.6) + cross_entropy(0.2, 0.3)
    assert loss.item() == pytest.approx(expected)
    loss.backward()
    assert all(weight.grad is None for weight in method.teacher.parameters())


def test_the_teacher_is_naives_network_and_distilling_takes_no_step(tmp_path):
    naive, ours = (run(tmp_path / agent, agent, TRIPLE) for agent in ("naive", "reset-distill"))

    def part(folder, prefix):
        state = final_state(folder).items()
        return {key.removeprefix(prefix): value for key, value in state if key.startswith(prefix)}

    assert same_tensors(part(naive, "nets.2.trunk."), part(ours, "teacher.trunk."))
    phases = json.loads((ours / "run.json").read_text())["phases"]
    played = {name: cost["steps"] for name, cost in phases.items() if cost["steps"]}
    assert played.keys() == {"train", "evaluation"} and played["train"] == 3 * 256


def test_the_teacher_is_scored_only_until_the_student_joins_in():
    method = ResetDistill(MAKER, TASKS, ResetDistill.Settings(memory=4))
    (phase,) = method.phases(1)
    assert [n for n in range(10) if phase.companion.trains_in(n, 10)] == [7, 8, 9]
    assert phase.companion.trains_in(0, 1)
    phase.begin(None)
    trunks = [method.predictor(task).trunk for task in range(3)]
    assert trunks == [method.student.trunk, method.teacher.trunk, method.student.trunk]
    phase.companion.after_epoch(None, 0)
    assert method.predictor(1).trunk is method.student.trunk


def test_the_memory_keeps_to_its_cap_and_favours_no_part_of_training():
    torch.manual_seed(0)
    method = CLEAR(MAKER, TASKS, CLEAR.Settings(memory=401))
    for epoch in range(2000):  # ten times as many as it has places
        method.phases(1)[0].after_epoch(data_of(torch.full((10, 1), float(epoch))), 0)
    assert sum(map(len, method.memory.frames)) == 400
    epochs = method.memory.frames[1]  # if uniform, their standard errors are 41 and 18
    assert epochs.mean().item() == pytest.approx(1000, abs=150)
    assert epochs.std().item() == pytest.approx(2000 / 12**0.5, abs=70)


@pytest.mark.parametrize(("memory", "reason"), [(1, "each of 2 tasks"), (10**13, "120,000 GB")])
def test_a_memory_too_small_for_the_tasks_or_too_large_for_the_machine_is_refused(memory, reason):
    with pytest.raises(InputError, match=reason):
        CLEAR(MAKER, TASKS, CLEAR.Settings(memory=memory))
