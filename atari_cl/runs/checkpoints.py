"""Files of tensors and plain values. Loading one never runs code."""

import io
import logging
import pickle
import zipfile
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from atari_cl.core.net import Net, Trunk
from atari_cl.errors import InputError
from atari_cl.records.files import replacing
from atari_cl.records.run import FORMAT

CHECKPOINT = "checkpoint.pt"
PREVIOUS = "checkpoint.previous.pt"

log = logging.getLogger(__name__)


class Damaged(InputError):
    pass


def write(path: Path, state: Mapping[str, Any], keep_old_as: Path | None = None) -> None:
    # Through memory, because torch reports a full disk as an obscure error of its zip writer.
    content = io.BytesIO()
    torch.save({"format": FORMAT, **state}, content)
    with replacing(path) as file:
        file.write(content.getbuffer())
        file.flush()
        if keep_old_as and path.exists():
            path.replace(keep_old_as)


def read(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch itself does not compare the checksums
                raise zipfile.BadZipFile
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        version = state["format"]
    except zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, KeyError, TypeError:
        raise Damaged(f"{path} is damaged or cut short") from None
    if version > FORMAT:
        raise InputError(f"{path}: format {version} needs a newer atari-cl")
    return state


def save_checkpoint(folder: Path, state: Mapping[str, Any]) -> None:
    write(folder / CHECKPOINT, state, keep_old_as=folder / PREVIOUS)


def latest_checkpoint(folder: Path) -> dict[str, Any] | None:
    """The newest one that is whole. A damaged one is set aside, so that it displaces no other."""
    for path in folder / CHECKPOINT, folder / PREVIOUS:
        try:
            if path.exists():
                return read(path)
        except Damaged as error:
            path.replace(path.with_suffix(".damaged"))
            log.warning("%s; going back to the state before it, with every score kept", error)
    return None


def snapshot(state: Any) -> Any:
    """A copy that later training leaves alone."""
    if isinstance(state, dict):
        return {key: snapshot(value) for key, value in state.items()}
    return state.detach().clone() if isinstance(state, torch.Tensor) else state


def weights_path(folder: Path, task: int) -> Path:
    return folder / "weights" / f"task-{task + 1}.pt"


def save_weights(path: Path, nets: Mapping[int, Net], step: int) -> None:
    """The networks that were evaluated, so that rescoring runs none of a user's code."""
    trunks = list(dict.fromkeys(net.trunk for net in nets.values()))
    path.parent.mkdir(exist_ok=True)
    state = {
        "step": step,
        "trunks": [trunk.state_dict() for trunk in trunks],
        "trunk_of_task": {task: trunks.index(net.trunk) for task, net in nets.items()},
        "heads": {task: net.head.state_dict() for task, net in nets.items()},
    }
    write(path, state)


def load_weights(path: Path, blank: Callable[[int], Net]) -> tuple[dict[int, Net], int]:
    """`blank` gives an untrained network of the shape that a task's has."""
    state, nets = read(path), {}
    trunks: dict[int, Trunk] = {}
    try:
        for task, index in state["trunk_of_task"].items():
            net = blank(task)
            if index not in trunks:
                trunks[index] = deepcopy(net.trunk)
                trunks[index].load_state_dict(state["trunks"][index])
            nets[task] = Net(trunks[index], deepcopy(net.head))
            nets[task].head.load_state_dict(state["heads"][task])
    except RuntimeError, LookupError:
        raise InputError(
            f"{path} holds networks of neither the protocol's shape nor a shipped method's"
        ) from None
    return nets, state["step"]
