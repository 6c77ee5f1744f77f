"""Agents, sequences and protocols: TOML files, shipped as presets or written by a user."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from atari_cl.errors import InputError, unknown
from atari_cl.records.settings import Strict, checked

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the presets inside the package; a checkout has them beside it.
PRESETS = _PACKAGE / "_presets" if (_PACKAGE / "_presets").is_dir() else _PACKAGE.parent
FOLDERS = {
    "agent": PRESETS / "agents",
    "sequence": PRESETS / "sequences",
    "protocol": PRESETS / "sequences" / "protocols",
    "study": PRESETS / "sequences" / "studies",
}
MAX_TOML_BYTES = 1_000_000
ONE, JOINT = "naive", "joint"  # the agents that forward transfer and AF are measured against


class Preset(Strict):
    description: str = ""
    settings: dict[str, Any] = Field(default_factory=dict)


class SequenceFile(Preset):
    tasks: list[str] = Field(default_factory=list)
    benchmark: str | None = None  # of images, whose tasks follow from its classes
    protocol: str | None = None

    @model_validator(mode="after")
    def _games_or_images(self) -> Self:
        if bool(self.tasks) == bool(self.benchmark):
            raise ValueError("a sequence needs either a list of 'tasks' or an image 'benchmark'")
        return self


class ProtocolFile(Preset):
    images: bool = False
    base: str | None = None


class AgentFile(Preset):
    method: str | None = None
    base: str | None = None
    protocols: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sequences: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Sequence:
    name: str | None  # None for games joined by commas, which are named after their games
    tasks: list[str]
    protocol: str
    settings: dict[str, Any]
    benchmark: str | None = None


@dataclass(frozen=True)
class Protocol:
    names: list[str]  # its bases, then its own
    settings: dict[str, Any]
    images: bool


@dataclass(frozen=True)
class Agent:
    name: str
    methods: list[tuple[str, Path]]  # each with its TOML's folder; a base precedes its wrapper
    settings: dict[str, Any]


def preset_names(kind: str) -> list[str]:
    return sorted(path.stem for path in FOLDERS[kind].glob("*.toml"))


def locate(kind: str, name: str | Path, folder: Path = Path()) -> Path:
    """The file of a preset, or the user's own file, relative to `folder`."""
    if str(name).lower().endswith(".toml"):
        return folder / Path(name).expanduser()
    spelling = str(name).strip().lower().replace("_", "-")
    if spelling not in preset_names(kind):
        raise unknown(kind, str(name), preset_names(kind))
    return FOLDERS[kind] / f"{spelling}.toml"


def read_toml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"larger than the limit of {MAX_TOML_BYTES:,} bytes")
        return checked(model, tomllib.loads(path.read_text("utf-8-sig")), "key")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _with_bases[Model: BaseModel](
    kind: str, name: str | Path, model: type[Model], folder: Path = Path()
) -> list[tuple[Path, Model]]:
    chain: list[tuple[Path, Model]] = []
    base: str | Path | None = name
    while base is not None:
        path = locate(kind, base, folder)
        if any(path.resolve() == seen.resolve() for seen, _ in chain):
            raise InputError(f"{path}: this {kind} is its own base")
        file = read_toml(path, model)
        chain.insert(0, (path, file))
        base, folder = dict(file)["base"], path.parent
    return chain


def load_sequence(name: str | Path) -> Sequence:
    """A preset, a TOML file, or games joined by commas."""
    text = str(name).strip()
    if text.lower().endswith(".toml") or text.lower().replace("_", "-") in preset_names("sequence"):
        path = locate("sequence", text)
        file = read_toml(path, SequenceFile)
        usual = "small" if file.benchmark else "quick"
        protocol = str(locate("protocol", file.protocol or usual, path.parent))
        return Sequence(path.stem, file.tasks, protocol, file.settings, file.benchmark)
    games = [game.strip() for game in text.split(",") if game.strip()]
    if not games:
        raise InputError("the sequence names no game")
    return Sequence(None, games, "quick", {})


def load_protocol(name: str | Path) -> Protocol:
    chain = _with_bases("protocol", name, ProtocolFile)
    settings = {key: value for _, file in chain for key, value in file.settings.items()}
    return Protocol([path.stem for path, _ in chain], settings, any(f.images for _, f in chain))


def load_agent(name: str | Path, protocol: Protocol, sequence: str | None = None) -> Agent:
    """An agent with the settings that it has under `protocol`, then on `sequence`."""
    chain = _with_bases("agent", name, AgentFile)
    settings: dict[str, Any] = {}
    for path, file in chain:
        if not file.method and not file.base:
            raise InputError(f"{path} names neither a method nor a base")
        _check_tables(path, "protocol", file.protocols.keys() - set(protocol.names))
        _check_tables(path, "sequence", file.sequences.keys() - {sequence})
        settings |= file.settings
        for protocol_name in protocol.names:
            settings |= file.protocols.get(protocol_name, {})
        settings |= file.sequences.get(sequence or "", {})
    methods = [(file.method, path.parent) for path, file in chain if file.method]
    return Agent(chain[-1][0].stem, methods, settings)


def _check_tables(agent: Path, kind: str, names: set[str]) -> None:
    """A misspelt table would silently leave the agent with other settings."""
    for name in names - set(preset_names(kind)):
        if not (agent.parent / f"{name}.toml").exists():
            raise unknown(f"{kind} in {agent}:", name, preset_names(kind))


def descriptions(kind: str) -> dict[str, str]:
    """Each preset's one-line description."""
    return {
        name: tomllib.loads(locate(kind, name).read_text("utf-8"))["description"]
        for name in preset_names(kind)
    }
