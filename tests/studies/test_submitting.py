"""What is sent to Slurm, against stand-ins for its commands. tests/slurm has the real thing."""

import os
import re
import signal
from types import SimpleNamespace

import pytest
from studies.study_files import states, write_study

import atari_cl
from atari_cl import InputError, RunError
from atari_cl.cli import main
from atari_cl.records.settings import checked
from atari_cl.studies import slurm
from atari_cl.studies.resources import Resources


@pytest.fixture
def command(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    write("sbatch", f'cp "$1" {tmp_path}/sent; echo Submitted batch job 7')
    write("srun", "")
    write("squeue", "")
    return write


def test_options_win_over_the_table_and_stay_text(tmp_path, command):
    table = "[slurm]\npartition = 'cpu'\naccount = 42\ntime = 12:00:00\noptions.qos = 'a;b'"
    path = write_study(tmp_path, table, seeds=5)
    options = ["--partition", "$(x)", "--gpus", "1", "--runs-per-job", "2", "--memory", "1.5G"]
    assert main(["study", str(path), "--out", str(tmp_path / "o"), "--slurm", *options]) == 0
    assert set(re.findall("#SBATCH --(.*)", (tmp_path / "sent").read_text())) >= {
        *("partition='$(x)'", "account=42", "time=720", "qos='a;b'", "gres=gpu:1", "mem=1536M"),
        *("array=0-2%3", "cpus-per-task=4", "requeue", "signal=USR2@120"),
    }


def test_only_what_has_left_the_queue_is_sent_again(tmp_path, command):
    path, out, sent = write_study(tmp_path, seeds=4), tmp_path / "o", tmp_path / "sent"
    atari_cl.study(path, out=out, slurm=True)
    command("squeue", "echo '7_0|RUNNING|None'; echo '7_3|PENDING|Priority'")
    assert states(out) == ["running", "not started", "not started", "queued"]
    notes = [run.note for run in atari_cl.status(out)]
    assert notes[2:] == ["last sent as job 7_2", "job 7_3: Priority"]
    with pytest.raises(InputError, match=r"job 7_0 holds .* with other settings"):
        atari_cl.study(path, out=out, slurm=True, settings={"steps": 512})
    atari_cl.study(path, out=out, slurm=True, jobs=1)
    assert "--array=0-1%1" in sent.read_text()

    sent.unlink()
    command("squeue", "echo no controller >&2; exit 1")
    with pytest.raises(RunError, match="no controller"):
        atari_cl.study(path, out=out, slurm=True)
    assert not sent.exists()
    assert states(out) == ["not started"] * 4


def test_the_sites_variables_reach_sbatch_but_not_an_allocations(tmp_path, command, monkeypatch):
    for name in "SLURM_CONF", "SBATCH_ACCOUNT", "SBATCH_PARTITION", "SLURM_MEM_PER_CPU":
        monkeypatch.setenv(name, "from-the-shell")
    command("sbatch", f"env > {tmp_path}/sent; echo Submitted batch job 7")
    atari_cl.study(write_study(tmp_path), out=tmp_path / "o", slurm={"partition": "mine"})
    passed = re.findall(r"(\w+)=from-the-shell", (tmp_path / "sent").read_text())
    assert sorted(passed) == ["SBATCH_ACCOUNT", "SLURM_CONF"]


@pytest.mark.parametrize(("sent", "requeues"), [(signal.SIGUSR2, 1), (signal.SIGTERM, 0)])
def test_only_a_warned_job_requeues_and_only_once_its_runs_have_saved(sent, requeues, monkeypatch):
    events = []

    def run_jobs(jobs, slots, stopping, tell):
        signal.raise_signal(sent)
        events.append("saved" if stopping() else "not stopped")
        return {}

    monkeypatch.setattr(slurm, "run_jobs", run_jobs)
    monkeypatch.setattr(slurm, "LATE_WARNING_SECONDS", 0)
    before = signal.signal(signal.SIGUSR2, lambda *_: events.append("requeued"))  # as submitit's
    try:
        with pytest.raises(RunError, match="did not finish"):
            slurm.SlurmTask(gpus=0)([SimpleNamespace(folder="run")])
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert events == ["saved", *["requeued"] * requeues]


def test_a_refusal_gives_slurms_reason(tmp_path, command, capsys):
    command("sbatch", "echo 'sbatch: error: invalid partition' >&2; exit 1")
    assert main(["study", str(write_study(tmp_path)), "--out", str(tmp_path / "o"), "--slurm"]) == 2
    assert capsys.readouterr().err.count("invalid partition") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--partition", "a"], "--partition needs --slurm"),
        (["--jobs", "0"], "at least 1"),
        (["--slurm", "--account", "a\ntouch x"], "one line of plain text"),
        (["--slurm", "--memory", "8"], "with its unit"),
        (["--slurm", "--time", "12:00"], "should read like"),
        (["--slurm", "--time", "2"], "at least 5 minutes"),
        (["--slurm", "--device", "cpu", "--gpus", "1"], "does not go with"),
        (["--slurm", "--cpus", "1", "--runs-per-job", "2"], "fewer than"),
        (["--slurm", "--out", "50%j"], "Slurm cannot take"),
    ],
)
def test_a_bad_request_sends_nothing(tmp_path, command, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert main(["study", str(write_study(tmp_path)), *options]) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"bin", "toy.toml"}


@pytest.mark.parametrize("options", [{"signal": "TERM"}, {"a\nb": 1}, {"qos": "a\nb"}])
def test_further_options_can_neither_break_requeueing_nor_add_a_line(options):
    with pytest.raises(InputError, match="options"):
        checked(Resources, {"options": options})


@pytest.mark.parametrize(
    ("text", "minutes"),
    [(90, 90), ("90m", 90), ("1.5h", 90), ("2d", 2880), ("1:00:30", 61), ("1-2", 1560)],
)
def test_time_limits(text, minutes):
    assert Resources(time=text).time == minutes
