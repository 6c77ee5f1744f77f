"""`make bench`: speed and memory beside stock SB3, on the cores that this process has.

Each figure comes from a process of its own, so that neither side inherits the other's allocator
settings. The sides take turns, and the median of the turns is shown.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean, median

import fisher_speed
import study_speed
import torch

from atari_cl.checks import rates
from atari_cl.core.hardware import choose_device, describe

GAMES = ["CrazyClimber", "Gopher", "StarGunner"]
TURN_SECONDS = 5


def stock(device, subprocesses):
    return [timed(rates.stock_rounds(game, device, subprocesses)) for game in GAMES]


def ours(device, precision):
    return [
        timed(rates.our_rounds(game, "finetune", device, precision=precision)) for game in GAMES
    ]


def timed(training):
    with training as rounds:
        return rates.rate(rounds, TURN_SECONDS)


def with_memory(function, *arguments):
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def alone(function, *arguments):
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(with_memory, function, *arguments).result()


def training(device, turns):
    sides = {
        "stock SB3": (stock, device, False),
        "stock SB3, subprocesses": (stock, device, True),
        "atari-cl, automatic precision": (ours, device, "auto"),
        "atari-cl, fp32": (ours, device, "fp32"),
    }
    taken = [{name: alone(*side) for name, side in sides.items()} for _ in range(turns)]
    speeds = {
        name: [median(of_game) for of_game in zip(*(turn[name][0] for turn in taken), strict=True)]
        for name in sides
    }
    best = [max(pair) for pair in zip(*list(speeds.values())[:2], strict=True)]
    print(
        f"{'Training steps/s':<32}", *(f"{game:>13}" for game in GAMES), "  × best stock  peak GB"
    )
    for name, of_games in speeds.items():
        ratio = geometric_mean(a / b for a, b in zip(of_games, best, strict=True))
        cells = (f"{speed:>13,.0f}" for speed in of_games)
        print(f"{name:<32}", *cells, f"{ratio:>14.2f} {taken[-1][name][1]:>8.2f}", flush=True)


def evaluation(device, turns):
    (our_rate, bare_rate), _ = alone(rates.evaluation_rates, GAMES, device)
    share = our_rate / bare_rate
    print(f"Evaluation: {our_rate:,.0f} steps/s, {share:.0%} of the bare {bare_rate:,.0f}")


def fisher(device, turns):
    seconds, _ = alone(fisher_speed.seconds, device, turns)
    print(f"The small CNN on {fisher_speed.IMAGES} images, in fp32")
    for name, taken in seconds.items():
        print(f"  {name:<22}{taken:6.2f} s {taken / seconds['exact Fisher']:6.2f}×", flush=True)


def study(device, turns):
    print(study_speed.study_speed())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, evaluation, fisher, study)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    hardware = describe(choose_device(options.device))
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name in options.parts or parts:
        print()
        parts[name](options.device, options.turns)
