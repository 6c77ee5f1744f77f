"""`play`: a video of a trained agent on each game that it has seen."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import imageio.v2 as imageio

from atari_cl.core.hardware import PRECISIONS, thread_limit
from atari_cl.errors import InputError
from atari_cl.learners.actor import Actor
from atari_cl.learners.evaluation import Player
from atari_cl.records.run import read_run
from atari_cl.runs.plan import folder_name
from atari_cl.runs.tasks import GameTasks
from atari_cl.runs.trained import Trained, load_trained


def play(
    run_dir: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    after: str | None = None,
    device: str = "auto",
    imports: Sequence[str] = (),
) -> dict[Path, float]:
    """Film one whole game of each task into the run's `videos/`. Return each file's score."""
    folder = Path(run_dir).expanduser()
    if read_run(folder).data:
        raise InputError(f"{run_dir} is a run on images, which have no game to film")
    trained = load_trained(folder, after, device, settings or {}, imports)
    scores = {}
    for task in trained.nets:
        name = f"{trained.record.tasks[task]}-after-task-{trained.last_task + 1}.mp4"
        path = folder / "videos" / folder_name(name)
        scores[path] = _film(trained, task, path)
    return scores


def _film(trained: Trained, index: int, path: Path) -> float:
    """The agent sees small grey frames, so a twin with the same seed and actions is filmed."""
    assert isinstance(trained.tasks, GameTasks)
    task, net = trained.tasks.games[index], trained.nets[index]
    actor = Actor(net.trunk, [net.head], task.observation_space, 1, PRECISIONS[trained.precision])
    with closing(task.open_screen()) as screen, closing(task.open()) as game, thread_limit(1):
        key = (trained.record.seed, "video", index)
        player = Player(game, key, trained.tasks.settings.greedy, episodes=[], quota=1)
        screen.restart(player.seed)
        frame = screen.wait().observation
        path.parent.mkdir(exist_ok=True)
        with imageio.get_writer(path, fps=task.frames_per_second, macro_block_size=2) as video:
            video.append_data(frame)  # type: ignore[attr-defined]
            while (observation := player.observe()) is not None:
                actor.observations[0] = observation
                screen.play(player.act(actor(1)[0, actor.logit_columns[0]]))
                video.append_data(screen.wait().observation)  # type: ignore[attr-defined]
    return player.episodes[0].score
