"""From an agent's TOML to a method: its classes, their checked settings, and the method itself."""

import importlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from pydantic import BaseModel

import atari_cl.methods
from atari_cl.core.method import Method, NetMaker, TaskInfo, check_needs
from atari_cl.errors import InputError, unknown
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.presets import Agent
from atari_cl.records.settings import Settings, checked, setting_names

SHIPPED = "atari_cl.methods."


@dataclass(frozen=True)
class Recipe:
    """A method's class and settings, after those of any base that it wraps."""

    layers: list[tuple[type[Method], Method.Settings]]

    def build(self, make_net: NetMaker, tasks: Sequence[TaskInfo], device: torch.device) -> Method:
        base: list[Method] = []
        for method_class, settings in self.layers:
            base = [method_class(make_net, tasks, settings, *base).to(device)]
        return base[0]

    @property
    def settings(self) -> dict[str, Any]:
        dumps = (settings.model_dump(mode="json", by_alias=True) for _, settings in self.layers)
        return {key: value for dump in dumps for key, value in dump.items()}

    @property
    def files(self) -> list[Path]:
        return [Path(inspect.getfile(method_class)) for method_class, _ in self.layers]

    @property
    def is_shipped(self) -> bool:
        modules = (method_class.__module__ for method_class, _ in self.layers)
        return all(module.startswith(SHIPPED) for module in modules)


def method_classes(agent: Agent) -> list[type[Method]]:
    """The agent's method, after any base that it wraps."""
    return _layers(load_class(*method) for method in agent.methods)


def _layers(inherited: Iterable[type[Method]]) -> list[type[Method]]:
    classes: list[type[Method]] = []
    for method_class in inherited:
        wraps = "base" in inspect.signature(method_class).parameters
        if wraps and not classes:
            name = method_class.__name__
            raise InputError(f"{name} wraps another agent; name that one with the key 'base'")
        classes = [*classes, method_class] if wraps else [method_class]
    return classes


def resolve[Model: BaseModel](
    agent: Agent, values: Mapping[str, Any], protocol: type[Model], angles: bool = False
) -> tuple[Recipe, Model]:
    """Share `values` out between the agent's methods and the protocol, and check them all."""
    classes = method_classes(agent)
    check_needs(classes, images=protocol is ImageSettings, angles=angles)
    valid = [name for cls in classes for name in setting_names(cls.Settings)]
    valid += setting_names(protocol)
    for key in [key for key in values if key not in valid]:
        for model, kind in (Settings, "games"), (ImageSettings, "images"):
            if key in model.model_fields:
                raise InputError(f"{key!r} is a setting for {kind} only")
        raise unknown(f"setting for {agent.name}:", key, valid)
    return _recipe(classes, values), _own(protocol, values)


def shipped_recipe(class_names: Sequence[str], values: Mapping[str, Any]) -> Recipe:
    """The recipe of a record whose methods are the package's own. No other code is loaded."""
    shipped = {
        name: method_class
        for module in pkgutil.iter_modules(atari_cl.methods.__path__, SHIPPED)
        for name, method_class in _methods_in(importlib.import_module(module.name)).items()
        if method_class.__module__ == module.name
    }
    if not class_names or not shipped.keys() >= set(class_names):
        raise InputError(f"this atari-cl does not have the run's methods, {list(class_names)}")
    return _recipe(_layers(shipped[name] for name in class_names), values)


def _recipe(classes: Sequence[type[Method]], values: Mapping[str, Any]) -> Recipe:
    return Recipe([(cls, _own(cls.Settings, values)) for cls in classes])


def _own[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    return checked(model, {key: values[key] for key in setting_names(model) if key in values})


def load_class(name: str, folder: Path) -> type[Method]:
    source, _, class_name = name.rpartition(":")
    if not source:
        raise InputError(f"method {name!r} must read FILE.py:Class or package.module:Class")
    try:
        module = (
            _run_file(folder / source)
            if source.endswith(".py")
            else importlib.import_module(source)
        )
    except (ImportError, OSError, SyntaxError) as error:
        raise InputError(f"cannot load the method {name!r}: {error}") from None
    methods = _methods_in(module)
    if class_name not in methods:
        raise unknown(f"Method subclass in {source}:", class_name, methods)
    return methods[class_name]


def _methods_in(module: ModuleType) -> dict[str, type[Method]]:
    return {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Method)
    }


def _run_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"atari_cl_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
