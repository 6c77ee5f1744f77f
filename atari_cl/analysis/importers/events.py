"""TensorBoard event files. One folder is one run, and its files are its restarts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from atari_cl.analysis.importers.files import MAX_STREAMED_BYTES, reading
from atari_cl.analysis.importers.model import Curve, Hints, Results
from atari_cl.analysis.importers.names import folder_names, split_name
from atari_cl.analysis.importers.tags import choose_tag
from atari_cl.errors import InputError


def _scalars(path: Path) -> Iterator[tuple[float, str, int, float]]:
    """Time, tag, step and value, up to the end or to a record that a crash cut off."""
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.tensorflow_stub import errors, pywrap_tensorflow
    from tensorboard.util.tensor_util import make_ndarray

    reader, records = pywrap_tensorflow.PyRecordReader_New(str(path.resolve())), 0
    while True:
        try:
            reader.GetNext()
            event = Event.FromString(reader.record())
        except errors.OutOfRangeError, errors.DataLossError, DecodeError:
            if not records:
                raise InputError("not a TensorBoard event file") from None
            return
        records += 1
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield event.wall_time, value.tag, event.step, value.simple_value
            elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:
                number = make_ndarray(value.tensor)
                if number.dtype.kind in "fiu":
                    yield event.wall_time, value.tag, event.step, float(number)


def read_events(paths: Sequence[Path], hints: Hints) -> Results:
    files = []
    for path in paths:
        with reading(path, MAX_STREAMED_BYTES):
            files.append(list(_scalars(path)))
    # `eval/Boxing/score` and `eval/Gopher/score` are one scalar on two tasks.
    series: dict[str, dict[str, dict[int, float]]] = defaultdict(dict)
    by_tag: dict[str, dict[int, float]] = defaultdict(dict)
    for scalars in sorted(filter(None, files), key=lambda scalars: scalars[0][0]):
        for _, tag, step, value in scalars:
            points = by_tag[tag]
            while points and next(reversed(points)) > step:  # a restart: the later wins
                points.popitem()
            points[step] = value
    for tag, points in by_tag.items():
        task = "" if tag == hints.tag else split_name(tag).task
        series[tag.replace(task, "*") if task else tag][task] = points
    with reading(paths[0], MAX_STREAMED_BYTES):
        if not series:
            raise InputError("holds no scalar events, only a header or other kinds of summary")
        tag = choose_tag(series, hints.tag)
    agent, game, seed = folder_names(paths[0].parent)
    source = str(paths[0].parent)
    curves = [
        Curve.of(
            list(points),
            list(points.values()),
            source=source,
            agent=agent,
            task=task or game or split_name(tag).task,
            seed=seed,
        )
        for task, points in series[tag].items()
    ]
    return Results(curves, notes=[f"{source}: the score is the scalar {tag!r}"])
