"""The checks on simulated curves, and on published numbers."""

from dataclasses import replace

import numpy as np
import pytest

from atari_cl.analysis.audit import audit, audit_results
from atari_cl.analysis.importers import Claim, Curve, Results

TWO = {"finetune": (0.6, 0.0), "ewc": (0.6, 0.8)}


def flagged(result):
    return {finding.check for finding in result.flags} - {"seeds"}


def test_clean_studies_are_rarely_flagged(simulation):
    studies = (simulation.study(np.random.default_rng(i), 3 + i % 8) for i in range(40))
    assert sum(bool(flagged(audit_results(study))) for study in studies) <= 4


def test_every_planted_fault_is_found(simulation):
    missed = []
    for fault in simulation.FAULTS:
        rng = np.random.default_rng(3)
        study = simulation.study(rng, 5)
        fault(study, rng)
        if not simulation.found(fault, audit_results(study).findings):
            missed.append(fault.__name__)
    assert not missed


def test_only_the_odd_setting_is_flagged_on_the_first_task(simulation, rng):
    study = simulation.study(rng, 5)
    simulation.first_task_low(study, rng)
    result = audit_results(study)
    assert [f.variant for f in result.flags if f.check == "first-task"] == ["lambda=50000"]


@pytest.mark.parametrize(
    ("ours", "flags"), [(False, {"mas"}), (True, {"mas", "clear", "reset-distill"})]
)
def test_only_an_agent_that_acts_on_the_first_task_may_lag(simulation, rng, ours, flags):
    lagging = "mas", "ags-cl", "packnet", "reset-distill", "clear"
    study = simulation.study(rng, 5, dict.fromkeys([*TWO, "si", *lagging], (0.6, 0.8)))
    study.curves = [curve for curve in study.curves if curve.position == 0]
    for agent in lagging:
        simulation.scale(study, agent, "StarGunner", 0.4)
    study.curves[0].settings = {"steps": "1"} if ours else {}
    assert {f.agent for f in audit_results(study).flags if f.check == "first-task"} == flags


def test_an_agent_that_transfers_may_beat_naive(simulation, rng):
    def study():
        return simulation.study(rng, 5, {"naive": (1, 0), "mine": (3, 0.9)})

    assert "naive-bound" not in flagged(audit_results(study()))
    assert "naive-bound" in flagged(audit_results(study(), isolating=["mine"]))


def test_one_run_each_leaves_a_twofold_gap_undetermined(simulation, rng, verdicts):
    study = simulation.study(rng, 1, TWO)
    one, other = (simulation.runs(study, label, "StarGunner")[0] for label in TWO)
    other.scores = 2 * one.scores
    assert verdicts(audit_results(study), "first-task") == ["undetermined"]


@pytest.mark.parametrize(("points", "verdict"), [(3, "undetermined"), (5, "flag")])
def test_one_run_needs_enough_points_to_peak_outside_its_window(verdicts, points, verdict):
    names = {"source": "", "agent": "finetune", "task": "maze", "seed": "0", "position": 0}
    curve = Curve.of(range(9), range(9), window=(0, points - 1), **names)
    assert verdicts(audit_results(Results([curve])), "peak-window") == [verdict]


def test_a_weak_normaliser_shows_nar_under_others(simulation, rng):
    study = simulation.study(rng, 5)
    simulation.unlearned(study, rng)
    (finding,) = (f for f in audit_results(study).flags if f.check == "weak-normaliser")
    nar = finding.numbers["nar"]["ags-cl"]
    assert nar["finetune"] > 2 * nar["finetune, weak tasks left out"]
    assert "random to human (DQN Zoo)" in nar  # a normalised value names its reference


@pytest.mark.parametrize(
    ("variant", "tasks", "seed", "verdict"),
    [
        ("lambda=100", 1, "0", "pass"),  # one seed, one first task
        ("lambda=0", 8, "0", "pass"),  # no penalty is fine-tuning
        ("lambda=100", 8, "0", "flag"),  # a penalty without effect
        ("lambda=100", 1, "5", "flag"),  # another seed
    ],
)
def test_what_one_seed_explains(simulation, rng, verdicts, variant, tasks, seed, verdict):
    study = simulation.study(rng, 1, TWO)
    for place, task in enumerate(simulation.TASKS):
        original, copy = (simulation.runs(study, label, task)[0] for label in TWO)
        copy.variant, copy.seed = variant, seed
        same = (copy.steps <= simulation.EVALS) if tasks == 1 else place < tasks
        copy.scores = np.where(same, original.scores, copy.scores)
    assert verdicts(audit_results(study), "duplicate") == [verdict]


def test_a_shared_first_task_does_not_excuse_a_copied_later_one(simulation, rng, verdicts):
    study = simulation.study(rng, 1, TWO)
    for task in ("StarGunner", "Gopher"):
        original, copy = (simulation.runs(study, label, task)[0] for label in TWO)
        copy.scores = np.where(copy.inside, original.scores, copy.scores)
    assert verdicts(audit_results(study), "duplicate", task="Gopher") == ["flag"]


@pytest.mark.parametrize(
    ("agents", "task", "verdict"),
    [
        (("finetune", "packnet"), "StarGunner", "pass"),
        (("naive", "reset-distill"), "Gopher", "pass"),
        (("naive", "packnet"), "Gopher", "flag"),
    ],
)
def test_one_seed_explains_a_training_that_parts_at_its_end(
    simulation, rng, verdicts, agents, task, verdict
):
    study = simulation.study(rng, 1, dict.fromkeys(agents, (1, 0.9)))
    original, copy = (simulation.runs(study, label, task)[0] for label in agents)
    copy.scores = np.where(copy.inside, original.scores, copy.scores)
    copy.scores[np.flatnonzero(copy.inside)[-1]] += 1
    assert verdicts(audit_results(study), "duplicate") == [verdict]


def test_a_run_that_stopped_early_is_named_and_not_compared(simulation, rng, verdicts):
    study = simulation.study(rng, 5, TWO)
    study.curves = [c for c in study.curves if (c.agent, c.seed) != ("ewc", "0") or not c.position]
    short = simulation.runs(study, "ewc", "StarGunner")[0]
    short.steps, short.scores = short.steps[:4], short.scores[:4]
    result = audit_results(study)
    assert not flagged(result)
    assert any("Stopped early: seed 0 on StarGunner" in f.evidence for f in result.flags)


@pytest.mark.parametrize(("scores", "verdict"), [([20, 240, 0], "pass"), ([1, 12, 0], "flag")])
def test_episodes_show_clipped_rewards(verdicts, scores, verdict):
    curve = Curve.of([1, 1, 1], scores, episodes=True, source="", agent="a", task="Gopher")
    assert verdicts(audit_results(Results([curve])), "range") == [verdict]


def test_normalised_curves_are_not_taken_for_clipped_rewards(simulation, rng):
    study = simulation.study(rng, 3, TWO)
    for task in simulation.TASKS:
        peak = np.mean([c.scores for c in simulation.runs(study, "finetune", task)], axis=0).max()
        for label in TWO:
            simulation.scale(study, label, task, 1 / peak, untrained=True)
    assert "range" not in flagged(audit_results(study))


@pytest.mark.parametrize(
    ("value", "metric", "verdict", "reading"),
    [
        (1278, "score", "pass", "last point"),
        (959, "score", "pass", "last 10 points"),
        (2000, "score", "pass", "maximum"),
        (2000, "final", "flag", "fits the maximum"),
        (1600, "score", "flag", "1,278 (last point)"),
    ],
)
def test_the_audit_says_which_reading_fits_a_claim(value, metric, verdict, reading):
    scores = [*[100] * 19, 2000, *[568.5] * 4, *[1207.6] * 5, 1278]
    names = {"source": "paper", "agent": "a", "task": "maze"}
    results = Results([Curve.of(range(30), scores, **names)])
    results.claims.append(Claim(value=value, metric=metric, **names))
    (finding,) = audit_results(results).by_check["claim"]
    assert finding.verdict == verdict
    assert reading in finding.evidence


def test_sequence_metrics_are_recomputed_from_the_curves(write, verdicts):
    matrix = [("A", "A", 80), ("B", "A", 60), ("B", "B", 90)]
    rows = "".join(f"finetune,0,{trained},{task},{score}\n" for trained, task, score in matrix)
    curves = write("agent,seed,training_task,task,score\n" + rows)
    claims = write("agent,ACC,BWT,NAR,stability\nfinetune,75,-20,1.75,0.9", "claims.csv")
    result = audit(curves, claims=claims)
    assert verdicts(result, "claim") == ["flag", "pass", "pass", "pass"]
    assert "stability" in result.by_check["claim"][0].evidence


def test_repeated_episodes_narrow_no_interval_and_one_seed_gives_none(write):
    claims = write("agent,score,versus\na,12,b\nb,11,", "claims.csv")

    def significance(repeats, seeds):
        scores = {"a": (10, 12, 14), "b": (11, 9, 13)}
        rows = [f"{a},{s},1,{scores[a][s]}\n" for a in scores for s in range(seeds)] * repeats
        curves = write("agent,seed,step,score\n" + "".join(rows))
        return audit(curves, claims=claims).by_check["significance"][0]

    assert significance(50, 3).numbers == pytest.approx(significance(1, 3).numbers)
    assert significance(50, 3).verdict == "flag"
    assert significance(50, 1).verdict == "undetermined"


def test_two_versions_of_an_environment_are_two_tasks(write):
    rows = "a,0,1,CartPole-v0,CartPole-v0,9\na,0,2,CartPole-v1,CartPole-v1,9\n"
    result = audit(write("agent,seed,step,training_task,task,score\n" + rows))
    assert result.studies[0].positions == {"CartPole-v0": 0, "CartPole-v1": 1}


def test_a_mean_row_must_be_the_mean(write, verdicts):
    result = audit(write("game,A,B\nmaze,10.0,20.0\nrace,20.0,30.0\nMean,15.0,26.0"))
    assert [verdicts(result, "identity", agent=agent) for agent in "AB"] == [["pass"], ["flag"]]


def test_the_reported_ags_cl_values(examples, verdicts):
    result = audit(claims=examples / "ags-cl.csv")
    assert verdicts(result, "first-task", agent="ags-cl") == ["flag"]
    assert verdicts(result, "naive-bound", task="DemonAttack") == ["flag"]
    assert verdicts(result, "peak-window", task="DemonAttack") == ["flag"]
    assert verdicts(result, "first-task", variant="lambda=50000") == ["undetermined"]


def test_those_verdicts_follow_from_the_values(examples, write):
    text = (examples / "ags-cl.csv").read_text()
    for old, new in {"~4": "~1", "~7": "~3", "210..240": "200..210", "~0": "0.9"}.items():
        text = text.replace(old, new)
    assert not flagged(audit(claims=write(text)))


def test_reported_values_are_set_against_a_reproduction(simulation, rng, examples, write, verdicts):
    rows = simulation.as_rows(simulation.study(rng, 5))
    curves = write(rows.assign(step=rows["step"] * 1000).to_csv(index=False))
    result = audit(curves, claims=examples / "ags-cl.csv", reproduction=True)
    assert verdicts(result, "claim", agent="ags-cl") == ["flag", "flag"]
    assert any("here is step 210,000–240,000" in f.evidence for f in result.by_check["claim"])


def test_a_reproduction_may_differ_by_its_seed_noise(verdicts):
    names = {"source": "", "agent": "a", "task": "maze"}
    curve = Curve.of([1], [0], **names)

    def results():
        runs = [replace(curve, seed=str(x), scores=np.array([x])) for x in (90.0, 100.0, 110.0)]
        return Results(runs, [Claim(value=115, **names)])

    assert verdicts(audit_results(results()), "claim") == ["flag"]
    assert verdicts(audit_results(results(), reproduction=True), "claim") == ["pass"]


def test_the_published_tables(examples):
    flags = {}
    for finding in audit(claims=examples / "published-tables.csv").flags:
        flags.setdefault(finding.check, []).append(finding)
    misses = {(f.agent, f.task): round(f.numbers["miss"], 2) for f in flags["identity"]}
    assert misses == {
        ("LwF", "CIFAR-10"): -4.63,
        ("Hnet", "CIFAR-100"): -3.43,
        ("CMN", "CIFAR-100"): -5.15,
        ("CMN", "Caltech to VOC"): -0.39,
        ("LwF", "VOC to Caltech"): -0.99,
        ("CMN", "VOC to Caltech"): 0.31,
    }
    assert all("transcribed" in finding.evidence for finding in flags["identity"])
    assert "BWT in CMN Table 4 repeats AF in CMN Table 1" in flags["duplicate"][0].evidence
    assert flags["significance"][0].numbers["t"] == pytest.approx(0.45, abs=0.005)
    assert "Gopher" in {finding.task for finding in flags["claim"]}
