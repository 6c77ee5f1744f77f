"""Agents, games and seeds from the names of files, folders and columns."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from atari_cl.analysis.published import Reference, reference
from atari_cl.records.names import game_key

_SEED = re.compile(r"(?<![a-z])(?:seed|run|trial)[\s_=:-]*(\d+)", re.IGNORECASE)
_COUNTER = re.compile(r"(?:^|[\s_-])(\d{1,3})$")
_TIMESTAMP = re.compile(r"_+\d{10}$")
_NUMBERED_TASK = re.compile(r"(?<![a-z])task[\s_]?\d+", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_EDGES = " _-/,:.()"
_CONTAINERS = frozenset({"", "eval", "evaluation", "test", "train", "tb", "tensorboard", "logs"})


class Parts(NamedTuple):
    agent: str
    task: str
    seed: str


def _without(text: str, start: int, end: int) -> str:
    return " ".join(filter(None, (text[:start].strip(_EDGES), text[end:].strip(_EDGES))))


def _find_task(text: str) -> tuple[int, int] | None:
    """The longest run of words that spells an Atari game, as in `ppo_demon_attack`."""
    words = list(_WORD.finditer(text[:200]))
    spans = [(a.start(), b.end()) for i, a in enumerate(words) for b in words[i : i + 4]]
    games = [(start, end) for start, end in spans if reference(text[start:end])]
    if games:
        return max(games, key=lambda span: span[1] - span[0])
    numbered = _NUMBERED_TASK.search(text)
    return numbered.span() if numbered else None


def split_name(text: str, counted: bool = False) -> Parts:
    """`ppo-Breakout_seed3` gives ppo, Breakout and 3. With `counted`, so does `ppo-Breakout_3`."""
    text, task, seed = _TIMESTAMP.sub("", text), "", ""
    if span := _find_task(text):
        task, text = text[slice(*span)], _without(text, *span)
    if match := _SEED.search(text) or (_COUNTER.search(text) if counted else None):
        seed, text = str(int(match[1])), _without(text, *match.span())
    return Parts(text, task, seed)


def folder_names(folder: Path) -> Parts:
    """The names of the one run that a folder holds; its parents fill in the agent."""
    agent = task = seed = ""
    folder = folder.resolve()
    for part in (folder, *folder.parents[:2]):
        found = split_name(part.name, counted=not seed)
        task, seed = task or found.task, seed or found.seed
        if found.agent.lower() not in _CONTAINERS:
            agent = found.agent
            break
    return Parts(agent or folder.name, task, seed or "0")


@lru_cache(4096)
def game_of(task: str) -> str | None:
    """The key of the Atari game that a task's name holds, if any."""
    found = task if reference(task) else split_name(task).task
    return game_key(found) if reference(found) else None


def reference_of(task: str) -> Reference | None:
    return reference(game_of(task) or "")


def spelling(name: str) -> str:
    """Equal for names that differ only in letter case or in how they were typed."""
    return normalize("NFKC", name).casefold().rstrip(".")


@lru_cache(4096)
def task_key(task: str) -> str:
    """Only an Atari game loses its version: CartPole-v0 and CartPole-v1 are two tasks."""
    plain = spelling(task)
    return game_key(plain) if reference(plain) else re.sub(r"[\W_]", "", plain) or task


_AGENT_ALIASES = {"fine": "finetune", "finetuning": "finetune", "finetuned": "finetune"}


def agent_key(label: str) -> str:
    """`Fine-tuning` is `finetune`, and `EWC (λ = 25,000)` is `ewc lambda=25000`."""
    text = re.sub(r"(?<=\d)\.0+\b|(?<=\d),(?=\d{3})", "", spelling(label).replace("λ", "lambda"))
    # `EWC++` is not `EWC`, and 1e-5 is not 1e5.
    text = re.sub(r"(?<=\d)(e?)[-_](?=\d)", r"\1~", text)
    key = re.sub(r"[\s_\-()=,:;]|(?<!\d)\.", "", text) or label
    return _AGENT_ALIASES.get(key, key)
