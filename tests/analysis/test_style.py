import re
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from analysis.run_folders import IMAGE_AGENTS
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from atari_cl.analysis import style
from atari_cl.analysis.page import number
from atari_cl.analysis.report.tables import Table, latex_text

# Machado, Oliveira and Fernandes (2009), full severity, on linear RGB.
PROTANOPIA = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
DEUTERANOPIA = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]


def agents(count):
    return ["finetune", *(f"agent{i}" for i in range(count - 1))]


def test_every_agent_has_a_look_of_its_own():
    presets = style.looks(IMAGE_AGENTS).values()
    assert len({look.color for look in presets}) == len({look.marker for look in presets}) == 14
    assert [style.looks([agent])[agent] for agent in IMAGE_AGENTS] == list(presets)
    assert len({(look.color, look.linestyle) for look in style.looks(agents(48)).values()}) == 48


def test_a_preset_agent_keeps_its_look_whatever_is_beside_it():
    beside = style.looks(["a", "ewc lambda=1", "ewc lambda=2", "finetune"])
    assert beside["ewc lambda=1"] == style.looks(["ewc"])["ewc"] != beside["ewc lambda=2"]


@pytest.mark.parametrize("vision", [np.eye(3), PROTANOPIA, DEUTERANOPIA])
def test_lines_with_the_same_dashes_differ_in_colour_for_every_eye(vision):
    def seen(look):
        return (vision @ np.array(to_rgb(look.color)) ** 2.2).clip(0, 1) ** (1 / 2.2)

    for first, second in combinations(style.looks(IMAGE_AGENTS).values(), 2):
        if first.linestyle == second.linestyle:
            assert np.linalg.norm(seen(first) - seen(second)) > 0.15, (first, second)


def test_a_label_is_drawn_as_it_is_written_and_the_callers_settings_are_kept():
    before = dict(matplotlib.rcParams)
    with style.plot_style():
        figure = style.new_figure(1)
        figure.subplots()
        style.add_legend(figure, style.looks([r"$\nonsense$", "_hidden", "游戏"]))
        assert style.render(figure).startswith(b"\x89PNG")
    labels = [text.get_text().strip() for text in figure.legends[0].get_texts()]
    assert labels == [r"$\nonsense$", "_hidden", "游戏"]
    assert dict(matplotlib.rcParams) == before


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("\\{}$&#%_^~<>[]*\n input"))
def test_latex_text_holds_no_command_but_escapes(text):
    escapes = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]\}"
    assert set(re.sub(escapes, "", latex_text(text))) <= set(" input")


def test_a_name_stays_text_in_markdown():
    table = Table(["Agent", "NAR"], [["a|<b>\n*c* lambda_e _d_", "1"]], range(1, 2))
    assert table.markdown().splitlines()[1:] == [
        "| --- | --: |",
        r"| a\|\<b> \*c\* lambda_e \_d\_ | 1 |",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(12345.6, "12,346"), (-12.34, "−12.3"), (-0.001, "0.00"), (np.nan, "–"), (np.inf, "–")],
)
def test_numbers_on_a_page(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    "family",
    [
        "finetune naive joint ewc cmn pnn lwf dgr hnet",
        "finetune joint icarl lucir podnet afec-icarl afec-lucir afec-podnet",
        "finetune naive ewc mas afec-ewc afec-mas cmn ags-cl packnet clear reset-distill",
    ],
)
def test_the_agents_of_one_experiment_keep_their_looks(family):
    assert style.looks(family.split()) == {a: style.looks([a])[a] for a in family.split()}
