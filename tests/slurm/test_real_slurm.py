"""Studies on a real Slurm. See cluster.py for the command."""

import os
import subprocess

import pytest
from killing import same_results
from studies.study_files import states, wait_until, write_held_agent, write_study

import atari_cl
from atari_cl.records.run import read_run
from atari_cl.studies.manifest import read_manifest

pytestmark = pytest.mark.skipif(
    "ATARI_CL_TEST_SLURM" not in os.environ, reason="needs the Slurm of tests/slurm/cluster.py"
)


def slurm(*words):
    return subprocess.check_output(words, text=True).split()


def queue():
    return slurm("squeue", "--noheader", "--array", "--format=%i")


def test_a_study_survives_requeue_pre_emption_and_time_out_and_equals_a_local_one(tmp_path):
    write_held_agent(tmp_path)
    path = write_study(tmp_path, agents=["held.toml", "afec-ewc"])
    out = atari_cl.study(path, out=tmp_path / 'it\'s "$(a)" #b', slurm={"time": "1h"})
    held = atari_cl.status(out)[1]
    job = read_manifest(out).submitted[held.name].job

    def wait_for_start(number):
        wait_until(lambda: (held.folder / "run.json").exists())
        wait_until(lambda: len(read_run(held.folder).starts) == number)
        (tmp_path / "held").unlink(missing_ok=True)
        wait_until((tmp_path / "held").exists)

    wait_for_start(1)
    wait_until(lambda: queue() == [job])
    assert states(out) == ["finished", "running"]
    atari_cl.study(path, out=out, slurm=True)
    assert queue() == [job]

    slurm("scontrol", "requeue", job)
    wait_until(lambda: states(out)[1] == "queued")
    assert read_run(held.folder).state == "interrupted"
    wait_for_start(2)

    slurm("srun", "--partition=urgent", "--cpus-per-task=2", "true")
    wait_for_start(3)

    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=2")  # so that its warning is due
    wait_until(lambda: states(out)[1] == "queued")
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    assert "Requeued job" in (out / f".slurm/{job}_0_log.out").read_text()
    wait_for_start(4)

    (tmp_path / "hold").unlink()
    wait_until(lambda: not queue())
    assert states(out) == ["finished", "finished"]
    local = atari_cl.study(path, out=tmp_path / "local", device="cpu")
    for here, there in zip(atari_cl.status(local), atari_cl.status(out), strict=True):
        assert same_results(here.folder, there.folder)


def test_a_cancelled_job_saves_and_stays_away_until_the_study_is_sent_again(tmp_path):
    write_held_agent(tmp_path)
    path, out = write_study(tmp_path, agents="held.toml", seeds=2), tmp_path / "out"
    with pytest.raises(atari_cl.InputError, match="invalid partition"):
        atari_cl.study(path, out=out, slurm={"partition": "none"})
    atari_cl.study(path, out=out, slurm={"partition": "closed"})
    assert states(out) == ["queued", "queued"]
    slurm("scancel", *queue())
    wait_until(lambda: not queue())

    atari_cl.study(path, out=out, slurm={"runs_per_job": 2})
    wait_until(lambda: len(list(out.rglob("task-1.pt"))) == 2)
    (job,) = queue()
    slurm("scancel", job)
    wait_until(lambda: not queue())
    assert states(out) == ["interrupted", "interrupted"]

    (tmp_path / "hold").unlink()
    atari_cl.study(path, out=out, slurm=True)
    wait_until(lambda: not queue())
    assert states(out) == ["finished", "finished"]
