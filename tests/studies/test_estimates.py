import pytest
from shortcuts import ignore_emulator_seeds
from studies.study_files import planned, write_study
from support import TINY_ATARI, TRIPLE, run

import atari_cl
from atari_cl.records.run import read_run
from atari_cl.studies import estimate, machine
from atari_cl.studies.pace import makespan
from atari_cl.tasks.images import store

GIGABYTE = 10**9


@pytest.mark.parametrize("agent", ["afec-ewc", "afec-si"])  # SI's importance needs no play
def test_steps_are_those_that_the_run_then_plays(tmp_path, agent):
    # A toy game lasts 20 steps, which is what a cap of 80 frames makes the estimate assume.
    settings = {"max_frames": 80, "schedule": "sequential"}
    path = write_study(tmp_path, sequences=TRIPLE, agents=agent)
    (one,) = planned(path, **settings).values()
    record = read_run(run(tmp_path / "run", agent, TRIPLE, settings))
    assert one.estimate.steps == record.total_steps
    assert one.estimate.played == sum(cost.steps for cost in record.phases.values())


@pytest.mark.parametrize(("agent", "own"), [("packnet", {}), ("clear", {"memory": 200})])
def test_disk_is_close_to_what_the_run_then_writes(tmp_path, monkeypatch, agent, own):
    ignore_emulator_seeds(monkeypatch)
    path = write_study(tmp_path, sequences="Boxing,Gopher", agents=agent)
    (one,) = planned(path, **TINY_ATARI, **own).values()
    folder = run(tmp_path / "run", agent, "Boxing,Gopher", own, base=TINY_ATARI)
    written = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    assert one.estimate.disk_bytes == pytest.approx(written, rel=0.02)


def test_a_dry_run_lists_hours_from_the_table_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(estimate, "RATES", {("cpu", "nature"): estimate.Rate(10, 1, "an abacus")})
    path = write_study(tmp_path, sequences="Boxing", seeds=3)
    settings = {"steps": 6400, "max_frames": 400}
    atari_cl.study(path, out=tmp_path / "o", jobs=2, device="cpu", settings=settings, dry_run=True)
    listing = capsys.readouterr().out
    # (6,400 + 3 evaluations × 3 episodes × 100) / 10 + 6,400 × 2 epochs / 1 = 13,530 s
    assert listing.splitlines()[3].split()[:3] == ["Boxing/finetune/seed-2", "6,400", "3.76"]
    assert "About 11.3 hours of runs on cpu: 7.5 h with 2 at once" in listing
    assert "an abacus" in listing
    atari_cl.study(path, out=tmp_path / "o", slurm={"gpus": 1}, dry_run=True)
    assert "No hours for the nature network on cuda" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [path]


def test_a_dry_run_on_images_counts_them_and_times_the_network(tmp_path, images, capsys):
    (path := tmp_path / "s.toml").write_text(
        f'sequences = "split"\nagents = ["joint", "afec-ewc", "reset-distill"]\ndata = "{images}"\n'
        '[settings]\ntasks = 2\nepochs = 10\nnetwork = "lenet"\ndistil_for = 0.5\nmemory = 8'
    )
    costs = [one.estimate for one in planned(path).values()]
    train, validation, test = 3 * 7, 3 * 1, 3 * 4  # of a task
    assert [cost.learnt for cost in costs[::2]] == [30 * train, 25 * train]  # no student on task 1
    assert costs[1].learnt == (2 * 20 + 1) * train  # with a Fisher and an expanded network
    assert costs[2].played == 20 * validation + 3 * 2 * test
    assert 0 < costs[0].seconds("cpu") < 60 and costs[0].seconds("cuda") is None
    atari_cl.study(path, out=tmp_path / "o", device="cpu", dry_run=True)
    assert capsys.readouterr().out.count("images/s scored") == 1


def test_planning_looks_at_the_image_files_once(tmp_path, images, monkeypatch):
    looks, stamps = [], store._stamps
    monkeypatch.setattr(store, "_stamps", lambda source: looks.append(1) or stamps(source))
    (path := tmp_path / "s.toml").write_text(
        f'sequences = "split"\nagents = "ewc"\nseeds = 3\ndata = "{images}"\n'
    )
    assert [len(planned(path, tasks=2, network="lenet")) for _ in range(2)] == [3, 3]
    assert len(looks) == 2


@pytest.mark.parametrize(
    ("cores", "gigabytes", "gpus", "threads", "runs"),
    [
        (16, 100, 0, 1, 16),
        (16, 100, 0, 4, 4),
        (16, 7, 0, 1, 3),
        (1, 1, 0, 2, 1),
        (6, 100, 1, 1, 6 // machine.CORES_PER_GPU_RUN),
        (512, 1000, 2, 1, 2 * machine.RUNS_PER_GPU),
    ],
)
def test_packing_respects_cores_memory_and_gpus(monkeypatch, cores, gigabytes, gpus, threads, runs):
    monkeypatch.setattr(machine, "usable_cores", lambda: cores)
    monkeypatch.setattr(machine, "usable_memory", lambda: gigabytes * GIGABYTE)
    assert machine.runs_at_once(gpus, threads, 2 * GIGABYTE) == runs


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine.os, "process_cpu_count", lambda: 6)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert machine.usable_cores() == 6
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    (tmp_path / "memory.max").write_text(f"{GIGABYTE}\n")
    assert machine.usable_cores() == 2
    assert machine.usable_memory() == machine.MEMORY_SHARE * GIGABYTE


def test_runs_take_the_visible_gpus_in_turn(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-5f")
    assert machine.share_out(machine.gpu_names(2), 3) == ["3", "GPU-5f", "3"]
    assert machine.share_out(machine.gpu_names(0), 2) == [None, None]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert machine.gpu_names(2) == ["0", "1"]


def test_the_last_run_decides_when_a_study_ends():
    assert makespan([5, 1, 1, 4], slots=2) == 6
