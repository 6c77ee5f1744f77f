import pytest
import torch
import toys  # noqa: F401
from support import AGENTS, TRIPLE, final_state, run, same_tensors, scores
from torch._subclasses.fake_tensor import FakeTensorMode

from atari_cl import ContinualPPO, make_env, make_method
from atari_cl.core.method import Phase
from atari_cl.learners.base import allot
from atari_cl.runs import checkpoints


def weights_after(folder, task):
    return checkpoints.read(checkpoints.weights_path(folder, task))


def test_a_lambda_of_0_is_fine_tuning_bit_for_bit(tmp_path):
    """Importance, the expanded network and their random draws leave the main stream untouched."""
    plain = run(tmp_path / "finetune", sequence=TRIPLE)
    for agent, settings in [("ewc", {}), ("mas", {}), ("rwalk", {}), ("afec-ewc", {"lambda_e": 0})]:
        folder = run(tmp_path / agent, agent, TRIPLE, settings | {"lambda": 0})
        assert same_tensors(
            weights_after(plain, 2)["trunks"][0], weights_after(folder, 2)["trunks"][0]
        )
        assert scores(folder).score.equals(scores(plain).score)


@pytest.mark.parametrize("agent", ["naive", "ewc", "mas", "si", "afec-ewc", "afec-mas", "clear"])
def test_no_penalty_acts_on_the_first_task(agent, tmp_path):
    plain, folder = run(tmp_path / "finetune"), run(tmp_path / agent, agent)
    assert same_tensors(weights_after(plain, 0)["trunks"][0], weights_after(folder, 0)["trunks"][0])
    assert not same_tensors(
        weights_after(plain, 1)["trunks"][-1], weights_after(folder, 1)["trunks"][-1]
    )


@pytest.mark.parametrize("agent", ["finetune", "ewc", "afec-mas"])
def test_old_heads_never_move(agent, tmp_path):
    sequence = "toys:Left-v0,toys:Ends-v0,toys:Middle-v0"
    folder = run(tmp_path, agent, sequence, {"keep_optimizer": True})
    final = weights_after(folder, 2)["heads"]
    assert [len(head["logits.bias"]) for head in final.values()] == [4, 2, 3]
    for task in range(2):
        assert same_tensors(weights_after(folder, task)["heads"][task], final[task])


@pytest.mark.parametrize("agent", AGENTS)
def test_all_state_is_there_from_the_start(agent, tmp_path):
    envs = [make_env("Left-v0"), make_env("Right-v0")]
    fresh = make_method(agent, envs, device="cpu", settings={"hidden": 16}).state_dict()
    trained = final_state(run(tmp_path, agent))
    assert {k: v.shape for k, v in fresh.items()} == {k: v.shape for k, v in trained.items()}


@pytest.mark.parametrize("protocol", ["standard", "paper"])
@pytest.mark.parametrize("agent", AGENTS)
def test_each_step_could_be_captured_on_a_gpu(agent, protocol):
    """Fake tensors hold no values, so reading one back or shaping by one raises."""
    envs = [make_env("Screen-v0", 2), make_env("Screen-v0", 2)]
    method = make_method(
        agent, envs, protocol=protocol, device="cpu", settings={"network": "nature"}
    )
    model = ContinualPPO(method, envs[1], task=1, n_steps=2, batch_size=4, precision="bf16")
    for phase in method.phases(1):
        with model._in_phase(phase, starting=True), FakeTensorMode(allow_non_fake_inputs=True):
            for trainer in model._trainers:
                trainer.update(model.rollout_buffer.take(torch.arange(4)))
                assert all(weight.grad is not None for weight in trainer.update.weights[:2])


@pytest.mark.parametrize(
    ("budgets", "rounds", "expected"),
    [
        ([1], 7, [7]),
        ([0.75, 0.25], 10, [8, 2]),
        ([0.75, 0.25], 2, [1, 1]),
        ([0.75, 0.25], 1, [1, 1]),
    ],
)
def test_phases_share_the_tasks_rounds(budgets, rounds, expected):
    assert allot([Phase("", None, [], budget) for budget in budgets], rounds) == expected
