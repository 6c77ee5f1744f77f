"""The report as a user gets it."""

import re
from html import unescape

import pandas as pd
import pytest
from analysis.run_folders import simulate, write_scores

from atari_cl.analysis.published import REFERENCE_SOURCE
from atari_cl.analysis.report import folder, report
from atari_cl.cli import main
from atari_cl.errors import InputError

NAMES = ["<script>alert(1)</script>", "=1+1", r"$x_1$\input{a}"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    tasks = ["Gopher", NAMES[1], NAMES[2]]
    for i, agent in enumerate(["finetune", *NAMES]):
        for seed in 0, 1:
            simulate(study / f"{i}-{seed}", tasks, agent, seed, evals=2, sequence="../<b>s")
    simulate(study / "half", tasks, "mas", 0, evals=2, sequence="../<b>s", stop=3)
    (study / "drawn.csv").write_text("1, 0.5\n3, 1.5\n")
    return report(str(study), published=study / "drawn.csv")


def test_every_figure_is_a_png_and_a_pdf_beside_its_csv(page):
    figures = {path.stem.removeprefix("b-s-"): path for path in page.parent.glob("*.png")}
    assert set(figures) == {
        *("nar", "final", "tasks", "matrix", "plasticity-stability", "transfer", "cost")
    }
    for png in figures.values():
        assert png.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert pd.read_csv(png.with_suffix(".csv"))["value"].notna().any()


def test_the_page_needs_no_other_file_and_its_links_resolve(page):
    html = page.read_text()
    assert {source[:22] for source in re.findall('src="(.*?)"', html)} == {"data:image/png;base64,"}
    assert all((page.parent / link).is_file() for link in re.findall('href="(.*?)"', html))


def test_names_stay_text_in_html_csv_and_latex(page):
    html = page.read_text()
    assert "<script" not in html
    assert "<b>" not in html
    assert all(name in unescape(html) for name in NAMES)
    assert "'=1+1" in pd.read_csv(page.with_name("summary.csv"))["agent"].tolist()
    for table in page.parent.glob("*.csv"):
        assert not re.search(r'(^|,)"?=', table.read_text(), re.MULTILINE), table
    assert r"\$x\_1\$\textbackslash{}input\{a\}" in page.with_name("b-s-final.tex").read_text()


def test_every_normalised_value_names_its_reference(page):
    html = unescape(page.read_text())
    assert "The normaliser is from finetune, 2 seeds" in html
    assert f"as published by {REFERENCE_SOURCE}. They cover Gopher." in html


def test_published_and_unfinished_curves_are_marked(page):
    kinds = pd.read_csv(page.with_name("b-s-nar.csv")).groupby("label")["kind"].first()
    assert kinds[["published: drawn", "mas"]].tolist() == ["published", "unfinished run"]
    assert "interrupted" in page.read_text()


def test_a_reports_normaliser_serves_another_and_its_stale_files_go(tmp_path, capsys, unrendered):
    baseline = write_scores(tmp_path / "baseline", [[1], [8]])
    ewc = write_scores(tmp_path / "ewc", [[1], [4]], agent="ewc")
    table = report([baseline]).with_name("a-normaliser.csv")
    assert main(["report", str(ewc), "--normaliser", str(table)]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(ewc / "report/index.html")
    assert pd.read_csv(ewc / "report/summary.csv")["nar"].tolist() == [0.5]

    (ewc / "report/mine.png").write_text("mine")
    assert "atari-cl run A --agent finetune" in report(ewc).read_text()
    assert not (ewc / "report/a-nar.png").exists()
    assert (ewc / "report/mine.png").read_text() == "mine"


def test_several_sequences_with_negative_scores_and_with_no_scores(tmp_path, unrendered):
    write_scores(tmp_path / "a", [[-500, -200], [-100, -200], [-400, -120]])
    (write_scores(tmp_path / "b", [[0], [0]], stop=0) / "evaluations.csv").unlink()
    out = report(tmp_path, out=tmp_path / "out").parent
    summary = pd.read_csv(out / "summary.csv")
    assert summary[["sequence", "seeds"]].to_numpy().tolist() == [["A", 0], ["A,B", 1]]
    assert summary["nar"].isna().all()
    assert pd.read_csv(out / "a-b-nar-above-random.csv")["value"].tolist() == [1, 1.25]


def test_a_file_that_no_report_wrote_is_never_replaced(tmp_path, capsys):
    run = write_scores(tmp_path / "run", [[1], [8]])
    (tmp_path / "summary.csv").write_text("mine")
    assert main(["report", str(run), "--out", str(tmp_path)]) == 2
    assert "summary.csv was not written by a report" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"run", "summary.csv"}
    with pytest.raises(InputError, match="is not a folder"):
        report(run, out=tmp_path / "summary.csv")
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (out := tmp_path / "out").mkdir()
    (out / folder.MANIFEST).write_text('["../mine"]')
    folder.write(out, {"index.html": b""})
    assert (tmp_path / "mine").exists()


def test_titles_that_reduce_to_one_word_get_files_of_their_own():
    assert len(set(folder.file_stems(["A b", "a-b", "a-b-2", "A,B", "游戏", "!"]))) == 6
