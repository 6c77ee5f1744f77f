"""Task identity, the references of AF, and the tables of the CMN paper and of AFEC over replay."""

import csv
from math import isnan
from pathlib import Path

import pandas as pd
import pytest
from analysis.run_folders import on_images, write_scores
from analysis.test_report_scores import remarks, rows, scored

from atari_cl.analysis.published import paper_table
from atari_cl.analysis.report.exhibits import published_images

CMN_TABLES = Path(__file__).parents[3] / "shared/data/scores/cmn_tables.csv"
# Step 0, then the end of each task: with identity, and without.
SCORES = {
    "lwf": ([[20, 20], [80, 20], [70, 60]], [[20, 10], [80, 5], [30, 50]]),
    "naive": ([[20, 20], [80, 20], [80, 64]], [[20, 10], [80, 5], [40, 32]]),
    "joint": ([[20, 20], [80, 20], [82, 68]], [[20, 10], [80, 5], [66, 54]]),
}
IMAGES = {"A": 300, "B": 100}


def write(folder, agent, name="", like=None, bonus=0, **fields):
    fields = on_images("cmn-cifar10-2") | fields
    known, unknown = ([[s + bonus for s in row] for row in view] for view in SCORES[like or agent])
    scores = known if fields["settings"].get("task_identity", True) else unknown
    path = write_scores(folder / (agent + name), scores, agent=agent, **fields) / "evaluations.csv"
    table = pd.read_csv(path)
    cells = list(zip(table.step.rank(method="dense").astype(int) - 1, table.task, strict=True))
    for column, view in ("with_identity", known), ("without_identity", unknown):
        table[column] = [view[number]["AB".index(task)] for number, task in cells]
    table.assign(length=table.task.map(IMAGES)).to_csv(path, index=False)


@pytest.mark.parametrize(("task_identity", "acc", "af"), [(True, 65, -14), (False, 40, -34)])
def test_both_views_by_hand(tmp_path, task_identity, acc, af):
    for agent in SCORES:
        write(tmp_path, agent, **on_images("cmn-cifar10-2", task_identity=task_identity))
    lwf = rows(tmp_path).loc["lwf", ""]
    assert (lwf["acc_with_identity"], lwf["acc_without_identity"]) == (65, 40)
    assert lwf["af_with_identity"] == (65 - 75) + (60 - 64)
    assert lwf["af_without_identity"] == (40 - 60) + (50 - 64)  # One knows only its own task
    assert lwf["last_accuracy"] == (3 * 30 + 50) / 4
    assert lwf["average_incremental_accuracy"] == (80 + (3 * 30 + 50) / 4) / 2
    assert (lwf["acc"], lwf["af"], lwf["task_identity"]) == (acc, af, task_identity)


def test_a_record_without_the_two_columns_has_only_the_view_of_its_scores(tmp_path):
    write_scores(tmp_path / "run", SCORES["lwf"][0], **on_images())
    (row,) = rows(tmp_path).to_dict("records")
    assert row["acc"] == row["acc_with_identity"] == 65
    assert isnan(row["acc_without_identity"]) and isnan(row["average_incremental_accuracy"])


def test_a_varied_protocol_is_set_against_the_references_that_share_it(tmp_path):
    for agent in SCORES:
        for epochs, bonus in (10, 0), (20, 7):
            fields = on_images("cmn-cifar10-2", epochs=epochs) | {"variant": f"epochs={epochs}"}
            write(tmp_path, agent, str(epochs), bonus=bonus, **fields)
    assert rows(tmp_path).loc["lwf"]["af"].tolist() == [-14, -14]


def test_an_agent_with_its_own_optimiser_stays_beside_the_others(tmp_path):
    adam = on_images("cmn-cifar10-2", optimizer="adam")
    write(tmp_path, "naive")
    write(tmp_path, "hnet", like="lwf", set_by_agent=["optimizer"], **adam)
    assert rows(tmp_path).loc["hnet", ""]["fwt_scratch"] == -4
    assert "hnet ran with optimizer=adam" in remarks(tmp_path)
    write(tmp_path, "lwf", **adam)  # the user's own choice is another protocol
    assert len(scored(tmp_path)) == 2


def test_the_cmn_papers_figures_stand_beside_both_of_our_views(tmp_path):
    for agent in SCORES:
        write(tmp_path, agent)
    (exhibit,) = published_images.exhibits(*scored(tmp_path))
    lwf = [row for row in exhibit.table.rows if row[1] == "lwf"]
    assert [[row[0], *row[3:]] for row in lwf] == [
        ["ACC", "61.68", "65.0", "40.0"],
        ["FWT against scratch", "−11.40", "−4.00", "−14.0"],
        ["BWT", "−40.22", "−10.0", "−50.0"],
        ["AF", "−23.22", "−14.0", "−34.0"],
    ]


@pytest.mark.parametrize(("tasks", "published"), [(6, 57.12), (11, 52.66), (7, None)])
def test_table_6_goes_by_the_number_of_phases(tmp_path, tasks, published):
    fields = on_images("incremental-cifar100", tasks=tasks) | {"agent": "icarl"}
    names = [str(task) for task in range(tasks)]
    write_scores(tmp_path / "run", [[50] * tasks] * (tasks + 1), names, **fields)
    (exhibit,) = published_images.exhibits(*scored(tmp_path))
    assert (exhibit.data is None) == (published is None)
    if published:
        data = exhibit.data
        assert data[["published", "without_identity"]].to_numpy().tolist() == [[published, 50]]


@pytest.mark.skipif(not CMN_TABLES.exists(), reason="the published tables in ../shared are absent")
def test_the_packages_tables_are_the_published_ones():
    names = {"C-V": "caltech-voc", "V-C": "voc-caltech", "One": "naive", "fine": "finetune"}
    names["FWT"] = "fwt_scratch"
    for row in csv.DictReader(CMN_TABLES.read_text().splitlines()):
        sequence, metric, agent = (
            names.get(row[key], row[key].lower()) for key in ("benchmark", "metric", "agent")
        )
        sequence = f"cmn-cifar{sequence[1:].replace('/', '-')}" if "/" in sequence else sequence
        assert paper_table(sequence).values[int(row["tasks"])][metric][agent] == float(row["mean"])
