"""The report of runs on images, whose seeds order the tasks."""

import csv
import re
from math import isnan
from pathlib import Path

import pandas as pd
import pytest
from analysis.run_folders import on_images, simulate_images, write_scores
from analysis.test_report_scores import FLAT, remarks, rows, scored

from atari_cl.analysis.published import AFEC_SOURCE, accuracies
from atari_cl.analysis.report import comparisons, report
from atari_cl.analysis.report.exhibits import published_images
from atari_cl.errors import InputError
from atari_cl.records.run import Cost

TABLE_5 = Path(__file__).parents[3] / "shared/data/scores/afec_table5.csv"
# Step 0, then the end of each task. Seed 1 draws other tasks, each 10 points easier.
SCORES = {
    "ewc": [[20, 20, 20], [80, 23, 0], [70, 60, 25], [62, 58, 66]],
    "naive": [[20, 20, 20], [80, 20, 0], [80, 64, 20], [80, 64, 72]],
    "joint": [[20, 20, 20], [80, 20, 0], [82, 68, 20], [84, 70, 74]],
}
ORDERS = ["a", "b", "c"], ["d", "c", "a"], ["b", "d", "a"]


def write(folder, agent, seed, name="", bonus=0, **fields):
    scores = [[score + 10 * seed + bonus for score in row] for row in SCORES[agent]]
    fields = on_images() | fields | {"agent": agent, "seed": seed}
    return write_scores(folder / f"{agent}-{seed}{name}", scores, ORDERS[seed], **fields)


@pytest.fixture
def study(tmp_path):
    for agent in SCORES:
        for seed in 0, 1:
            write(tmp_path, agent, seed)
    return tmp_path


def test_shuffled_seeds_are_pooled_by_place_and_set_against_the_same_seed(study):
    (scores,) = scored(study)
    assert scores.section.tasks == ["Task 1", "Task 2", "Task 3"]
    assert not remarks(study)
    ewc = rows(study).loc["ewc", ""]
    assert (ewc["seeds"], ewc["acc"], ewc["bwt"], ewc["forgetting"]) == (2, 67, -10, 10)
    assert (ewc["fwt_untrained"], ewc["fwt_scratch"]) == (4, -5)
    assert ewc["af"] == ((65 - 75) + (60 - 64) + (62 - 76) + (66 - 72)) / 2
    assert ewc["af_low"] == ewc["af_high"]  # the easier tasks of seed 1 cancel


def test_agents_are_paired_on_the_seeds_that_they_share(study):
    write(study, "ewc", 2, bonus=-1)
    pair = (
        comparisons.all_pairs(scored(study)[0])
        .query("first == 'naive' and second == 'ewc'")
        .iloc[0]
    )
    assert (pair["metric"], pair["test"], pair["difference"]) == ("acc", "paired, 2 seeds", 10)
    assert rows(study).loc["ewc", ""]["fwt_scratch"] == -5
    assert "different seeds" in remarks(study)


def test_a_run_without_a_naive_of_its_seed_has_no_transfer_against_scratch(tmp_path):
    write(tmp_path, "ewc", 0)
    write(tmp_path, "naive", 1)
    assert isnan(rows(tmp_path).loc["ewc", ""]["fwt_scratch"])


@pytest.mark.parametrize("agent", ["ewc", "naive"])
@pytest.mark.parametrize(
    ("fields", "title"),
    [
        (on_images(checksum="other"), "cifar100 (data=cifar100:other)"),
        (on_images(score_on="validation"), "cifar100 (score_on=validation)"),
        (on_images(task_identity=False), "cifar100 (task_identity=false)"),
    ],
)
def test_other_data_and_validation_scores_get_their_own_section(tmp_path, agent, fields, title):
    write(tmp_path, "ewc", 0)
    write(
        tmp_path,
        agent,
        1,
        variant="data=x score_on=x task_identity=x" * (agent == "naive"),
        **fields,
    )
    sections = {scores.section.title: scores.section for scores in scored(tmp_path)}
    assert len(sections) == 2
    assert [run.record.seed for run in sections[title].series[0].runs] == [1]


def test_validation_scores_say_so_even_alone(tmp_path):
    write(tmp_path, "ewc", 0, **on_images(score_on="validation"))
    (scores,) = scored(tmp_path)
    assert (scores.section.title, scores.unit) == (
        "cifar100, validation scores",
        "validation accuracy",
    )
    assert rows(tmp_path)["score_on"].tolist() == ["validation"]


def test_cost_counts_epochs_apart_from_passes_and_images(tmp_path):
    steps = {"train": 300, "compress": 200, "importance": 3, "evaluation": 5500}
    write(tmp_path, "ewc", 0, phases={name: Cost(steps=n, seconds=30) for name, n in steps.items()})
    columns = ["epochs", "extra_epochs", "importance_passes", "images_scored", "minutes"]
    assert rows(tmp_path)[columns].iloc[0].tolist() == [300, 200, 3, 5500, 2]


@pytest.mark.parametrize(("count", "published"), [(10, [68.72]), (20, [68.72, 69.18])])
def test_published_acc_is_taken_after_the_same_number_of_tasks(tmp_path, count, published):
    scores = [[100 - after] * count for after in range(count + 1)]
    fields = on_images(tasks=count, precision="bf16", checkpoint_seconds=0)
    own = {"agent": "ewc", "method_settings": {"lambda": 7.0}}
    write_scores(tmp_path / "run", scores, list(map(str, range(count))), **own, **fields)
    (exhibit,) = published_images.exhibits(*scored(tmp_path))
    data = exhibit.data
    assert data["published"].tolist() == published
    assert data["ours"].tolist() == [90, 80][: len(published)]
    assert exhibit.table.rows[0][-1] == "lambda=7"


@pytest.mark.parametrize(
    ("agent", "count", "fields", "reason"),
    [
        ("ewc", 2, on_images("omniglot"), "no published ACC for this sequence"),
        ("ewc", 2, on_images("cifar10-100", whole=False), "whole official data set"),
        ("ewc", 2, on_images("cifar100"), "after 10 and 20 tasks, and these runs have 2"),
        ("ewc", 2, on_images("cifar10-100", epochs=5), "with epochs=5"),
        ("ewc", 2, on_images("cifar10-100", score_on="validation"), "score_on=validation"),
        ("ewc", 2, on_images("cifar10-regression", network="vgg11"), "network=vgg11"),
        ("mas", 2, on_images("cifar10-regression"), "no published ACC for these agents"),
        ("ewc", 5, on_images("cub200-pretrained", weights="mine.pt"), "weights=mine.pt"),
    ],
)
def test_another_protocol_gets_a_reason_and_no_comparison(tmp_path, agent, count, fields, reason):
    simulate_images(tmp_path / "run", count, agent, 0, **fields)
    assert reason in published_images.obstacle(scored(tmp_path)[0].section)


@pytest.mark.skipif(not TABLE_5.exists(), reason="the published table in ../shared is absent")
def test_the_packages_table_is_the_published_one():
    names = {"CIFAR-10/100": "cifar10-100", "CUB-200 scratch": "cub200"}
    names |= {"Fine-tuning": "finetune", "P&C": "pnc"}
    for row in csv.DictReader(TABLE_5.read_text().splitlines()):
        plain = row["benchmark"].lower().replace("-", "", 1).replace(" ", "-")
        agents = accuracies(names.get(row["benchmark"], plain))[int(row["tasks"])]
        assert agents[names.get(row["agent"], row["agent"].lower())] == float(row["mean"])


def test_the_page_speaks_of_accuracy_and_marks_what_is_published(tmp_path, unrendered):
    fields = on_images("cifar10-regression")
    for agent, seed in ("ewc", 0), ("ewc", 1), ("naive", 0):
        simulate_images(tmp_path / f"{agent}{seed}", 2, agent, seed, evals=2, **fields)
    simulate_images(tmp_path / "half", 2, "ewc", 2, evals=2, stop=3, **fields)
    page = report(tmp_path)
    text = re.sub(r"<[^>]*>|" + re.escape(str(tmp_path)), " ", page.read_text())
    assert not re.search(r"(?i)\b(games?|nar|normali\w+|human|reward|raw|steps)\b", text)
    assert all(words in text for words in (AFEC_SOURCE, "Published, 2 tasks", "39.91"))
    curve = pd.read_csv(page.with_name("cifar10-regression-acc.csv")).query("label == 'ewc'")
    assert curve["position"].tolist() == [1, 2, 1]  # the mean, then the unfinished run
    summary = pd.read_csv(page.with_name("summary.csv"))
    assert summary["acc"][0] == pytest.approx(curve["value"].iloc[1])


def test_games_and_images_share_a_summary_and_only_games_take_a_normaliser(tmp_path):
    images = write(tmp_path / "runs", "ewc", 0)
    (table := tmp_path / "normaliser.csv").write_text("task,score\nA,10\nB,10\n")
    with pytest.raises(InputError, match="accuracies are not normalised"):
        report(images, normaliser=table)
    with pytest.raises(InputError, match="runs on images have none"):
        report(images, published=table)
    write_scores(tmp_path / "runs/games", FLAT)
    both = rows(tmp_path / "runs", normaliser=table)[["nar", "acc"]]
    assert both.fillna(-1).to_numpy().tolist() == [[2.5, -1], [-1, 62]]
