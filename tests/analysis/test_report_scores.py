"""From run folders to numbers, without drawing."""

from math import isnan

import numpy as np
import pytest
from analysis.run_folders import write_run, write_scores

from atari_cl.analysis.report import comparisons
from atari_cl.analysis.report import score_runs as scored
from atari_cl.analysis.report.exhibits import accumulated, inputs, published_games, standings
from atari_cl.analysis.report.exhibits.transfer import stability_gaps
from atari_cl.analysis.report.notes import notes
from atari_cl.analysis.report.overlays import overlays
from atari_cl.analysis.report.runs import load_run
from atari_cl.analysis.report.summary import summary
from atari_cl.analysis.style import looks
from atari_cl.errors import InputError
from atari_cl.records.presets import load_sequence
from atari_cl.records.run import Cost

# Step 0, then two evaluations per task. B is evaluated before its training in rows 0 and 2.
FINETUNE = (
    [[900, 900], [12, 0], [6, 800], [4, 10], [2, 30]],
    [[900, 900], [4, 0], [14, 800], [4, 30], [2, 50]],
)
EWC = [[0, 4], [12, 0], [6, 8], [9, 10], [5, 20]], [[0, 4], [4, 0], [14, 8], [9, 10], [15, 60]]
FLAT = [[0, 0], [10, 0], [5, 20]]


def rows(folder, **options):
    return summary(scored(folder, **options)).set_index(["agent", "variant"])


def remarks(folder, **options):
    return " ".join(note for scores in scored(folder, **options) for note in notes(scores))


@pytest.fixture
def study(tmp_path):
    for seed in 0, 1:
        write_scores(tmp_path / f"study/finetune/{seed}", FINETUNE[seed], seed=seed)
        write_scores(tmp_path / f"study/ewc/{seed}", EWC[seed], seed=seed, agent="ewc")
    return tmp_path / "study"


def test_the_normaliser_is_the_peak_of_the_mean_curve_once_training_has_begun(study):
    assert scored(study)[0].normaliser.scores.tolist() == [10, 40]


def test_summary_by_hand(study):
    ewc = rows(study).loc["ewc", ""]
    assert (ewc["seeds"], ewc["nar"]) == (2, 2)  # 5/10 + 20/40 and 15/10 + 60/40
    assert ewc["nar_high"] == pytest.approx(2 + 12.706, abs=1e-3)
    assert ewc["plasticity"] == 1
    assert ewc["stability"] == pytest.approx((5 / 6 + 15 / 14) / 2)
    assert ewc["fwt_untrained"] == pytest.approx((8 - 4) / 40)
    assert ewc["mean_score"] == 25
    assert isnan(ewc["fwt_scratch"])
    assert (ewc["normaliser"], ewc["nar_tasks"]) == ("finetune, 2 seeds", "A, B")


def test_nar_counts_a_task_only_once_it_trains(study):
    data = accumulated.curve_data(scored(study)[0], "nar", {}).query("label == 'ewc'")
    assert data["position"].tolist() == [0.5, 1, 1.5, 2]
    assert data["value"].tolist() == pytest.approx([0.8, 1, 0.9 + 0.25, 2])


def test_transfer_against_naive_and_joint(tmp_path):
    write_scores(tmp_path / "a", FLAT, agent="cmn")
    write_scores(tmp_path / "b", [[0, 0], [10, 0], [10, 16]], agent="naive")
    write_scores(tmp_path / "c", [[0, 0], [10, 0], [9, 12]], agent="joint")
    cmn = rows(tmp_path).loc["cmn", ""]
    assert (cmn["fwt_scratch"], cmn["af"], cmn["transfer_unit"]) == (
        4,
        12.5 - 10.5 + 4,
        "raw score",
    )


def test_agents_are_paired_only_where_a_seed_gave_them_the_same_first_task(study):
    for seed in 0, 1:
        write_scores(study / f"cmn{seed}", np.add(EWC[seed], 1), seed=seed, agent="cmn")
    pairs = comparisons.all_pairs(scored(study)[0]).set_index(["first", "second"])
    assert pairs["test"].tolist() == ["Welch", "Welch", "paired"]
    gap = pairs.loc["ewc", "finetune"]  # 1 − 0.95 and 3 − 1.45
    assert (gap["difference"], gap["high"]) == pytest.approx((0.8, 0.8 + 12.706 * 0.75), abs=1e-3)


def test_standings_with_more_seeds_for_the_leaders_by_hand(tmp_path):
    finals = {"finetune": [10], "naive": [18, 22], "clear": [20, 30, 40], "ewc": [19, 28, 37]}
    phases = {"train": Cost(steps=1024), "importance": Cost(steps=6), "evaluation": Cost(steps=9)}
    costs = {"phases": phases, "parameters": 1200, "stored_bytes": 2_500_000}
    for agent, runs in finals.items():
        for seed, final in enumerate(runs):
            scores = [[0, 0], [10, 0], [0, final]]
            write_scores(tmp_path / f"{agent}{seed}", scores, agent=agent, seed=seed, **costs)
    (scores,) = scored(tmp_path)
    assert scores.section.scale == "1,024 steps per task, protocol standard, 1 to 3 seeds"
    table = standings.standings(scores)
    assert [row[0] for row in table.rows] == ["clear", "ewc", "naive", "finetune"]
    assert table.rows[1][3].split() == ["−0.20", "±", "0.25"]  # paired: 4.303 × 0.1 / √3
    assert table.rows[0][-3:] == ["2,048", "1,200", "2.50"]
    clear, naive = (rows(tmp_path).loc[agent, ""] for agent in ("clear", "naive"))
    # Welch's error of clear − 1.5 naive is √(1/3 + 0.09), with 2.816 degrees of freedom.
    assert clear["percent_of_naive"] == 150
    assert clear["percent_of_naive_high"] == pytest.approx(150 + 3.304 * 32.53, abs=0.2)
    assert naive["percent_of_naive"] == 100
    assert isnan(naive["percent_of_naive_high"])


def test_many_agents_get_their_final_intervals_beside_the_curves(study):
    for agent, bonus in ("mas", 1), ("si", 2), ("cmn", 3):
        write_scores(study / agent, np.add(EWC[1], bonus), agent=agent)
    (scores,) = scored(study)
    (nar,) = accumulated.exhibits(scores, looks(s.label for s in scores.ranked), {})
    names = [label.get_text() for label in nar.figure.axes[1].get_yticklabels()]
    assert names == ["cmn (1)", "si (1)", "mas (1)", "ewc (2)", "finetune (2)"]


def test_random_play_gains_a_level_with_each_game(tmp_path):
    write_scores(tmp_path / "a", [[0, 0], [1, 0], [0, 22]], ["Boxing", "Robotank"])
    data = accumulated.curve_data(*scored(tmp_path), "nar", {}).query("kind == 'random play'")
    assert data["position"].tolist() == [0, 1, 1, 2]
    assert data["value"].tolist() == pytest.approx([0.1, 0.1, 0.2, 0.2])


def test_repeating_episodes_narrows_no_interval_and_one_seed_gives_none(study, tmp_path):
    for seed in 0, 1:
        write_scores(study / f"copy{seed}", EWC[seed], seed=seed, agent="copy", copies=50)
    write_run(study / "one", lambda *_: range(50), ["A", "B"], evals=2, agent="one")
    found = rows(study)
    assert found.loc[("copy", ""), "nar_low"] == found.loc[("ewc", ""), "nar_low"]
    assert found.loc[("one", ""), "seeds"] == 1
    assert isnan(found.loc[("one", ""), "nar_low"])


def test_the_same_seed_twice_is_one_seed(study):
    write_scores(study / "again", EWC[0], agent="ewc", stop=2)
    write_scores(study / "twice", EWC[0], agent="ewc")
    assert rows(study).loc[("ewc", ""), ["seeds", "nar", "unfinished"]].tolist() == [2, 2, 0]
    assert remarks(study).count("repeats seed 0") == 2


@pytest.mark.parametrize(
    ("change", "variant", "normalised"),
    [
        ({"settings": {"sticky_actions": 0.25}}, "sticky_actions=0.25", False),
        ({"settings": {"greedy": True}, "protocol": "mine"}, "protocol=mine", False),
        ({"method_settings": {"lambda": 5.0}}, "lambda=5", True),
        ({"tasks": ["B", "A"], "sequence": "A,B"}, "tasks=B,A", False),
    ],
)
def test_runs_that_differ_are_never_pooled(study, change, variant, normalised):
    write_scores(study / "other", EWC[0], agent="ewc", seed=2, **change)
    ewc = rows(study).loc["ewc"]
    assert sorted(ewc["seeds"]) == [1, 2]
    assert np.isfinite(ewc.loc[variant, "nar"]) == normalised
    assert "not pooled" in remarks(study)


def test_a_lengthened_variant_never_repeats_another(tmp_path):
    for seed, (variant, strength) in enumerate([("", 1), ("", 5), ("lambda=5", 5)]):
        fields = {"variant": variant, "method_settings": {"lambda": strength}}
        write_scores(tmp_path / str(seed), FLAT, agent="ewc", seed=seed, **fields)
    assert rows(tmp_path).loc["ewc", "seeds"].to_dict() == {"lambda=1": 1, "lambda=5": 2}


def test_bookkeeping_and_precision_may_differ(study):
    settings = {"checkpoint_seconds": 1, "precision": "bf16"}
    write_scores(study / "other", EWC[0], agent="ewc", seed=2, settings=settings, precision="bf16")
    assert rows(study).loc[("ewc", ""), "seeds"] == 3
    assert "mix bf16 and fp32" in remarks(study)


def test_a_setting_that_a_study_varies_shares_the_section_and_is_named(study):
    write_scores(study / "x", EWC[0], agent="ewc", variant="gamma=0.9", settings={"gamma": 0.9})
    assert rows(study).loc[("ewc", "gamma=0.9"), "nar"] == 1
    assert "set beside finetune, which ran with gamma=0.99" in remarks(study)


def test_settings_come_from_the_records(tmp_path):
    write_scores(tmp_path / "a", FLAT, settings={"gamma": 0.5}, method_settings={"lambda": 7.0})
    table = inputs.settings(scored(tmp_path)[0].section).rows
    assert ["protocol", "gamma", "0.5"] in table
    assert ["finetune", "lambda", "7"] in table


def test_unfinished_runs_are_drawn_but_enter_no_mean(study):
    write_scores(study / "half", np.multiply(EWC[0], 100), agent="ewc", seed=2, stop=3)
    with (study / "half/evaluations.csv").open("a") as file:
        file.write('ewc,,"A,B",2,4096,B,A,7,0,1,0\newc,,"A,B",2,4096,B,')
    write_scores(study / "new", EWC[0], agent="mas", stop=0, state="running")
    (study / "new/evaluations.csv").unlink()
    found = rows(study)
    assert found.loc[("ewc", ""), ["seeds", "nar", "unfinished"]].tolist() == [2, 2, 1]
    assert found.loc[("mas", ""), ["seeds", "unfinished"]].tolist() == [0, 1]
    data = accumulated.curve_data(scored(study)[0], "nar", {}).query("kind == 'unfinished run'")
    assert data["position"].tolist() == [0.5, 1, 1.5]


def test_a_game_without_a_positive_normaliser_is_left_out_by_name(tmp_path):
    write_scores(tmp_path / "a", [[0, 0], [-2, 0], [-5, 500]], ["Boxing", "Gopher"])
    assert rows(tmp_path).iloc[0][["nar", "nar_tasks"]].tolist() == [1, "Gopher"]
    assert "not positive on Boxing" in remarks(tmp_path)
    assert "Boxing in 1 of 1 run" in stability_gaps(scored(tmp_path)[0].section)


def test_a_normaliser_near_zero_is_pointed_out(tmp_path):
    write_scores(tmp_path / "a", [[0, 0], [0.5, 0], [-20, 200]], ["Boxing", "Gopher"])
    assert "beyond ±5 on Boxing," in remarks(tmp_path)
    assert "no better than random play on Gopher." in remarks(tmp_path)


def test_negative_scores_are_normalised_above_the_untrained_network(tmp_path):
    write_scores(tmp_path / "a", [[-500, -200], [-100, -200], [-400, -120]])
    found = rows(tmp_path).iloc[0]
    assert isnan(found["nar"])
    assert isnan(found["human_mean"])
    assert found["nar_above_random"] == 0.25 + 1


def test_human_normalised_scores_by_hand(tmp_path):
    final = [24.1, 2.2, 30367.9 - 1]  # twice human, random, ten times human
    games = ["Boxing", "Robotank", "VideoPinball"]
    write_scores(tmp_path / "a", [final] * 4, games)
    found = rows(tmp_path).iloc[0]
    assert (found["human_mean"], found["human_median"]) == pytest.approx((4, 2))


def test_cost_sets_extra_steps_apart(tmp_path):
    phases = {"train": (2048, 60), "importance": (500, 20), "evaluation": (900, 10)}
    costs = {name: Cost(steps=steps, seconds=seconds) for name, (steps, seconds) in phases.items()}
    write_scores(tmp_path / "a", FLAT, phases=costs)
    found = rows(tmp_path).iloc[0]
    assert found["environment_steps":"minutes"].tolist() == [2548, 2048, 500, 900, 1.5]
    assert isnan(found["peak_megabytes"])


def test_our_values_for_the_published_figures(tmp_path):
    games = load_sequence("atari-2").tasks
    for agent, level in {"finetune": 20, "ewc": 10, "afec-ewc": 15, "naive": 40}.items():
        for seed in 0, 1:

            def episodes(number, task, score=level + (agent == "afec-ewc") * (2 * seed - 1)):
                return [score if number == task + 1 and task else 1]

            fields = {"agent": agent, "seed": seed, "sequence": "atari-2"}
            write_run(tmp_path / f"{agent}{seed}", episodes, games, **fields)
    figures = published_games.beside_published(scored(tmp_path)[0])
    assert figures["published"].tolist() == [50.55, 61.12, 1.44]
    np.testing.assert_allclose(figures["ours"], [50, np.nan, 2])
    assert figures["margin"][0] == pytest.approx(127.06, abs=0.01)  # of 40% and 60%


def test_without_fine_tuning_the_command_that_gives_it_is_named(tmp_path):
    write_scores(tmp_path / "a", FLAT, agent="ewc", seed=3, settings={"greedy": True})
    assert isnan(rows(tmp_path).iloc[0]["nar"])
    assert (
        "atari-cl run A,B --agent finetune --protocol standard "
        "--set steps=1024 --set evals=1 --set greedy=true --seed 3"
    ) in remarks(tmp_path)


def test_a_normaliser_from_another_folder(study, tmp_path):
    assert rows(study / "ewc", normaliser=study).iloc[0]["nar"] == 2
    assert "another protocol" not in remarks(study / "ewc", normaliser=study / "finetune")
    write_scores(tmp_path / "other", [[0, 0], [20, 0], [1, 5]], ["B", "A"])
    assert rows(study / "ewc", normaliser=tmp_path / "other").iloc[0]["nar"] == 10 / 5 + 40 / 20
    assert "another protocol: tasks=B,A" in remarks(study / "ewc", normaliser=tmp_path / "other")


@pytest.mark.parametrize(
    "text", ["task,score\nA,2.5\nB,20\n", "\ufeffBest scores\n\nGame;Score\nb;20\na;2,5\n"]
)
def test_a_normaliser_from_a_table(study, text):
    (table := study / "best.csv").write_text(text)
    assert rows(study, normaliser=table).loc[("ewc", ""), "nar"] == 10 / 2.5 + 40 / 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task,score\nA,1\n", "does not fit"),
        ("task,score\nA,1\nA,2\nB,3\n", "'A' has several scores"),
        ("task,score\nA,nan\nB,3\n", "'A' has no score"),
        ("task,height\nA,1\nB,3\n", "needs the columns task and score"),
        ('task,score\nA,"1,234"\nB,3\n', "could be 1234 or 1.234; write it without"),
    ],
)
def test_a_bad_normaliser_table_is_refused(study, text, cause):
    (table := study / "best.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        scored(study, normaliser=table)


@pytest.mark.parametrize("end", [2, 4, 4096], ids=["tasks", "evaluations", "steps"])
def test_a_digitised_curve_is_placed_on_the_task_axis(study, end):
    (points := study / "drawn.csv").write_text(f"{end / 2}, 0.5\n{end}, 1.25\n")
    assert overlays(scored(study), [points])[0]["published: drawn"].tolist() == [
        [1, 0.5],
        [2, 1.25],
    ]


def test_named_columns_of_a_digitised_curve_may_come_in_any_order(study):
    (points := study / "drawn.csv").write_text("y,note,x\n0.5,peak,1\n")
    assert overlays(scored(study), [points])[0]["published: drawn"].tolist() == [[1, 0.5]]


def test_a_normaliser_table_tells_versions_of_an_environment_apart(tmp_path):
    write_scores(tmp_path / "a", FLAT, ["CartPole-v0", "CartPole-v1"], agent="ewc")
    (table := tmp_path / "best.csv").write_text("task,score\nCartPole-v1,40\nCartPole-v0,5\n")
    assert rows(tmp_path, normaliser=table).iloc[0]["nar"] == 1.5


def test_a_digitised_curve_that_cannot_be_placed_is_refused(study):
    (points := study / "drawn.csv").write_text("1, 0.5\n77, 1.25\n")
    with pytest.raises(InputError, match="count it in tasks, from 0 to 2"):
        overlays(scored(study), [points])
    with pytest.raises(InputError, match="needs a normaliser"):
        overlays(scored(study / "ewc"), [points])
    write_scores(study / "second", FLAT, sequence="pair-2")
    with pytest.raises(InputError, match="put its sequence in the file's name"):
        overlays(scored(study), [points])
    (points := study / "Pair_2 ewc.csv").write_text("1, 0.5\n2, 1.25\n")
    assert [list(found) for found in overlays(scored(study), [points])] == [
        [],
        ["published: Pair_2 ewc"],
    ]


def test_names_that_look_like_numbers_or_formulas_stay_names(tmp_path):
    write_scores(tmp_path / "a", [[1, 2, 3]] * 4, ["NA", "1e5", "=1+1"])
    assert load_run(tmp_path / "a").matrix[-1].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",B,B,20,", ",B,B,many,", "many"),
        (",B,B,20,", ",B,B,inf,", "not a finite number"),
        (",B,B,20,", ",B,C,20,", "task 'C' is not in run.json"),
        (",B,B,20,", ",B,A,20,", "step 2048 lacks a task"),
        (",2048,", ",2000,", "evaluations are missing"),
        ("score", "points", "no column 'score'"),
    ],
)
def test_a_damaged_record_is_refused_with_its_cause(tmp_path, old, new, cause):
    record = write_scores(tmp_path / "a", FLAT) / "evaluations.csv"
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_run(tmp_path / "a")
