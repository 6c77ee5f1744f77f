"""The manual's examples run, at a small size, and its tables match the code."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from image_files import isolate, write_cifar100, write_class_folders
from shortcuts import ignore_emulator_seeds, leave_figures_undrawn
from support import PAIR, TINY_ATARI

from atari_cl.cli import main
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.presets import load_protocol, preset_names
from atari_cl.records.settings import Settings
from atari_cl.runs import plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TINY_IMAGES = {"tasks": 2, "epochs": 1, "network": "lenet"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def small(tmp_path, monkeypatch):
    resolve = plan.resolve
    tiny = {Settings: TINY_ATARI | {"network": "nature"}, ImageSettings: TINY_IMAGES}
    monkeypatch.setattr(
        plan, "resolve", lambda a, given, kind, *rest: resolve(a, given | tiny[kind], kind, *rest)
    )
    ignore_emulator_seeds(monkeypatch)
    leave_figures_undrawn(monkeypatch)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/running.md", "docs/own-method.md", "docs/images.md"]
)
def test_the_commands_of_a_page_run(page, small, tmp_path, monkeypatch):
    write_cifar100(isolate(monkeypatch, tmp_path))
    write_class_folders(tmp_path, classes=6).rename("my-photos")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("atari-cl ")
    ]
    assert commands
    for command in commands:
        if command[0] == "study":
            command.append("--dry-run")
        assert main(command) in ((0, 1) if command[0] == "audit" else (0,)), command


def test_the_demo_runs_and_prints_its_report(small, capsys):
    recipe = (ROOT / "Makefile").read_text().split("demo: setup\n")[1].split("\n\n")[0]
    for line in recipe.splitlines():
        assert main(line.split()[1:]) == 0
    assert (
        Path(capsys.readouterr().out.splitlines()[-1]).read_text().lower().startswith("<!doctype")
    )


@pytest.mark.parametrize("block", blocks("docs/running.md", "python"), ids=lambda _: "")
def test_the_python_examples_run(block, small):
    names = {}
    exec(block, names)
    assert {"atari_cl", "ContinualPPO"} & names.keys()


def test_the_study_file_shown_has_the_variants_named(small, capsys):
    Path("mine.toml").write_text("".join(blocks("docs/studies.md", "toml")))
    assert main(["study", "mine.toml", "--slurm", "--dry-run"]) == 0
    listed = capsys.readouterr().out
    assert "/finetune/sticky/seed-2" in listed and "/ags-cl/sticky_lambda=100_mu=0.1/" in listed


def test_the_own_method_shown_is_the_one_shipped_and_afec_can_wrap_it(small):
    folder = Path("examples/own_method")
    assert blocks("docs/own-method.md", "python")[0] in (folder / "l2.py").read_text()
    assert blocks("docs/own-method.md", "toml") == [(folder / "l2.toml").read_text()]
    wrapper = 'method = "atari_cl.methods.afec:AFEC"\nbase = "l2.toml"\n[settings]\nlambda_e = 1'
    (folder / "afec-l2.toml").write_text(wrapper)
    assert main(["run", PAIR, "--agent", str(folder / "afec-l2.toml"), "--out", "run"]) == 0
    assert main(["evaluate", "run"]) == 0


@pytest.mark.parametrize(
    ("page", "kind", "names"),
    [
        ("settings.md", Settings, ["standard", "paper", "quick", "mini"]),
        ("images.md", ImageSettings, ["small", "large"]),
    ],
)
def test_a_settings_table_is_the_codes(page, kind, names):
    table = (ROOT / "docs" / page).read_text().partition("| Key |")[2].partition("\n\n")[0]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-2]] for line in table.splitlines()[2:]]
    protocols = [kind(**load_protocol(name).settings) for name in names]
    assert [row[0] for row in rows] == list(kind.model_fields)
    for key, *cells in rows:
        values = [str(getattr(protocol, key)).lower().removesuffix(".0") for protocol in protocols]
        assert [cell or cells[0] for cell in cells] == values, key


def test_every_setting_of_a_method_is_documented(images):
    pages = "methods.md", "cmn.md", "class-incremental.md"
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    keys = {
        key
        for agent in preset_names("agent")
        for key in plan.make_plan("split", agent, settings=TINY_IMAGES, data=images).recipe.settings
    }
    assert not [key for key in keys if f"`{key}`" not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
