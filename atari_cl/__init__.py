"""Continual-learning benchmarks on Atari and images, and an audit of published RL results.

Names load on first use, so that a report or an audit never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from atari_cl.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from atari_cl.analysis.audit import audit as audit
    from atari_cl.analysis.report import report as report
    from atari_cl.checks.gpu import gpu_check as gpu_check
    from atari_cl.core.importance import estimate as estimate
    from atari_cl.core.method import Method as Method
    from atari_cl.core.method import Phase as Phase
    from atari_cl.core.penalty import QuadraticPenalty as QuadraticPenalty
    from atari_cl.learners.ppo import ContinualPPO as ContinualPPO
    from atari_cl.runs.parts import make_env as make_env
    from atari_cl.runs.parts import make_method as make_method
    from atari_cl.runs.rescore import evaluate as evaluate
    from atari_cl.runs.run import run as run
    from atari_cl.runs.video import play as play
    from atari_cl.studies.status import status as status
    from atari_cl.studies.study import study as study

_HOMES = {
    "ContinualPPO": "learners.ppo",
    "Method": "core.method",
    "Phase": "core.method",
    "QuadraticPenalty": "core.penalty",
    "audit": "analysis.audit",
    "estimate": "core.importance",
    "evaluate": "runs.rescore",
    "gpu_check": "checks.gpu",
    "make_env": "runs.parts",
    "make_method": "runs.parts",
    "play": "runs.video",
    "report": "analysis.report",
    "run": "runs.run",
    "status": "studies.status",
    "study": "studies.study",
}
__all__ = ["InputError", "Interrupted", "RunError"]
__all__ += list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
