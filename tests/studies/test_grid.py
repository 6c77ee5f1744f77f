import re
from dataclasses import replace

import pytest
from studies.study_files import planned, write_study
from support import PAIR, TINY, TRIPLE

import atari_cl
from atari_cl import InputError
from atari_cl.cli import main
from atari_cl.records.presets import descriptions
from atari_cl.studies.file import load_study
from atari_cl.studies.plan import plan_runs

OF_THE_PAPER = ["paper", "paper-from-scratch", "paper-search"]
OF_THE_PAPER += ["ags-cl-departures", "ags-cl-reproduction"]


def variants(runs):
    return [(name.partition("/")[0], run.job.variant) for name, run in runs.items()]


def test_a_grid_applies_to_the_agents_that_have_its_settings(tmp_path):
    text = "[grid]\nmu = [0.1]\nlambda = [2.5e4, '100']"
    runs = planned(write_study(tmp_path, text, agents=["finetune", "ewc", "ags-cl"]))
    assert variants(runs) == [
        ("finetune", ""),
        ("ewc", "lambda=25000"),
        ("ewc", "lambda=100"),
        ("ags-cl", "lambda=25000,mu=0.1"),
        ("ags-cl", "lambda=100,mu=0.1"),
    ]
    assert runs["finetune/seed-0"].job.settings == TINY
    assert runs["ags-cl/lambda=100_mu=0.1/seed-0"].job.settings == TINY | {"lambda": 100, "mu": 0.1}


def test_an_agents_own_tables_win_and_variants_add_to_the_plain_run(tmp_path):
    text = """
        [grid]
        lambda = [1, 2]
        [variants.loose]
        hold_links = false
        [agent.ewc.grid]
        lambda = 3
        [agent.ags-cl.settings]
        lambda = 4
        [agent.ewc.variants.greedy]
        greedy = true
    """
    runs = planned(write_study(tmp_path, text, agents=["ewc", "ags-cl"]))
    assert variants(runs) == [
        ("ewc", "lambda=3"),
        ("ewc", "greedy,lambda=3"),
        ("ags-cl", ""),
        ("ags-cl", "loose"),
    ]
    assert runs["ags-cl/loose/seed-0"].job.settings == TINY | {"lambda": 4, "hold_links": False}


def test_set_reaches_every_run_but_never_belies_a_variants_name(tmp_path, caplog):
    path = write_study(tmp_path, "[variants.long]\nsteps = 512\n[grid]\ngreedy = [true]")
    runs = planned(path, steps=128)
    assert [run.job.settings["steps"] for run in runs.values()] == [128, 512]
    assert "leaves steps alone" in caplog.text
    with pytest.raises(InputError, match="grid varies greedy"):
        planned(path, greedy=False)


def test_runs_go_seed_by_seed_over_every_sequence(tmp_path):
    path = write_study(tmp_path, sequences=[PAIR, TRIPLE.split(",")], seeds=[7, 3])
    runs = plan_runs(load_study(path), tmp_path / "out", {})
    assert [(run.job.seed, run.estimate.steps) for run in runs] == [
        (7, 512),
        (7, 768),
        (3, 512),
        (3, 768),
    ]


def test_a_users_files_are_found_beside_the_study(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "ewc"')
    (tmp_path / "pair.toml").write_text(f"tasks = {PAIR.split(',')}")
    (tmp_path / "brief.toml").write_text('base = "quick"')
    files = {"sequences": "pair.toml", "agents": "mine.toml", "protocol": "brief.toml"}
    path = write_study(tmp_path, "[agent.mine.grid]\nlambda = [5]", **files)
    (run,) = planned(path).values()
    assert run.name == "pair/mine/lambda=5/seed-0"
    assert run.job.protocol == str(tmp_path / "brief.toml")


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("", {"seed": 3}, "'seed'; the nearest is 'seeds'"),
        ("", {"seeds": 0}, "a count from 1 to 1,000, or a list"),
        ("", {"seeds": 10**12}, "a count from 1 to 1,000"),
        ("", {"seeds": [-1]}, "greater than or equal to 0"),
        ("", {"seeds": [1, 1]}, "seed-1 twice"),
        ("", {"agents": []}, "at least 1 item"),
        ("", {"agents": ["ewcc"]}, "the nearest is 'ewc'"),
        ("", {"agents": ["gone.toml"]}, "gone.toml: No such file"),
        ("", {"sequences": [PAIR, "atari1"]}, "the nearest is 'atari-1'"),
        ("[grid]\nlamda = [1]", {"agents": ["ewc"]}, "the nearest is 'lambda'"),
        ("[grid]\nlambda = [1]", {}, "unknown setting for this study's agents: 'lambda'"),
        ("[grid]\nlambda = [1, -1]", {"agents": ["ewc"]}, "lambda = -1"),
        ("[grid]\nlambda = [1e4, 10000]", {"agents": ["ewc"]}, "lambda=10000/seed-0 twice"),
        ("[grid]\ngamma = []", {}, "at least 1 item"),
        ("[agent.finetun.grid]", {}, "the nearest is 'finetune'"),
        ("[agent.finetune.gird]", {}, "the nearest is 'grid'"),
        ("[agent.finetune.grid]\nlambda = [1]", {}, "unknown setting for finetune"),
        ("[variants.x]\nmu = 1\nbeta = 1", {"agents": ["ags-cl", "cmn"]}, "no agent has all"),
        ("[variants.x]\ngamma = 1\n[grid]\ngamma = [0]", {}, "both the grid and the variant"),
        ('[variants."a\\nb"]\ngamma = 1', {}, "needs a plain name"),
        ("[variants.seed-0]\ngamma = 1", {}, "cannot name a folder"),
        ("[slurm]\npartiton = 'a'", {}, "the nearest is 'partition'"),
        ("[grid]\n" + "".join(f"{key} = {list(range(99))}\n" for key in TINY), {}, "over 1,000"),
        ("", {"seeds": 501, "agents": ["ewc", "mas"]}, "over 1,000 runs"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        atari_cl.study(write_study(tmp_path, text, **keys), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_only_a_methods_constructor_refuses_is_refused_first(tmp_path):
    wrapper = 'method = "atari_cl.methods.afec:AFEC"\nbase = "naive"\n[settings]\nlambda_e = 1'
    (tmp_path / "odd.toml").write_text(wrapper)
    with pytest.raises(InputError, match="one trunk"):
        planned(write_study(tmp_path, agents=["finetune", "odd.toml"]))


def test_a_variants_name_cannot_lead_out_of_the_folder(tmp_path):
    runs = planned(write_study(tmp_path, '[variants."../../$(x)"]\ngamma = 1'))
    _, run = runs.values()
    assert run.job.variant == "../../$(x)"
    assert run.job.folder.resolve().parents[3] == tmp_path / "out"


def test_the_papers_search_has_seeds_of_its_own():
    assert not set(load_study("paper-search").file.seeds) & set(load_study("paper").file.seeds)


def test_list_describes_the_studies(capsys):
    assert main(["list"]) == 0
    assert descriptions("study")["paper"] in capsys.readouterr().out


@pytest.mark.parametrize("name", OF_THE_PAPER)
def test_every_run_of_the_papers_presets_has_its_steps(tmp_path, name):
    design = load_study(name)
    toy = replace(design, sequences=[PAIR], protocol="paper")
    assert {run.estimate.steps for run in plan_runs(toy, tmp_path, {})} == {2 * 611 * 8192}


def test_the_released_code_is_all_of_its_departures():
    departures = dict(load_study("ags-cl-departures").file.variants)
    together = departures.pop("released-code")
    del departures["omega-unscaled"]  # it takes away what the plain agent shares with that code
    assert together == {key: value for one in departures.values() for key, value in one.items()}


def test_references_add_one_and_joint_under_each_protocol_that_the_study_varies(tmp_path, images):
    (path := tmp_path / "af.toml").write_text(
        f'sequences = "split"\nagents = ["ewc", "naive"]\nreferences = true\ndata = "{images}"\n'
        '[settings]\ntasks = 2\nnetwork = "lenet"\n[grid]\nepochs = [1, 2]\nlambda = [5]'
    )
    variants = {"ewc": ",lambda=5", "naive": "", "joint": ""}
    assert set(planned(path)) == {
        f"{agent}/epochs={epochs}{own.replace(',', '_')}/seed-0"
        for agent, own in variants.items()
        for epochs in (1, 2)
    }


def test_the_reference_on_games_is_one_alone(tmp_path):
    path = write_study(tmp_path)
    path.write_text("references = true\n" + path.read_text())
    assert set(planned(path)) == {"finetune/seed-0", "naive/seed-0"}
