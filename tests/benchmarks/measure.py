"""Timing rivals in turns, and reporting medians with their spread."""

import os
import statistics
import time
from collections.abc import Callable

ROUNDS = int(os.environ.get("ROUNDS", "5"))
# Each takes no arguments, starts on an empty installation, and prints its rows.
benchmarks: dict[str, Callable[[], None]] = {}
misses: list[str] = []


def benchmark(function):
    benchmarks[function.__name__] = function
    return function


def rates(rivals, rounds=ROUNDS):
    """Run each rival in turn, once to warm up and then `rounds` times. Gives units a second, by rival.

    A rival does its work and returns how many units that was. If it is a generator, what it does before its
    `yield` is preparation, and is not timed; it then yields again with the units.
    """
    samples = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, rival in rivals.items():
            started = time.perf_counter()
            steps = units = rival()
            if not isinstance(steps, int):
                next(steps)
                started = time.perf_counter()
                units = next(steps)
            samples[name].append(units / (time.perf_counter() - started))
            if not isinstance(steps, int):
                steps.close()
    return {name: values[1:] for name, values in samples.items()}


def spread(values):
    return f"{statistics.median(values):,.0f} ({min(values):,.0f}-{max(values):,.0f})"


def compare(work, samples, *, ours="ModLedger", peer, reach):
    """Print each rival's rate, and the ratio of our median to the peer's."""
    ratio = statistics.median(samples[ours]) / statistics.median(samples[peer])
    figures = "; ".join(f"{name} {spread(values)}/s" for name, values in samples.items())
    report(work, f"{figures}: {ratio:.2f}x {peer}", target=f"{reach}x", met=ratio >= reach)


def report(work, figure, *, target=None, met=True):
    verdict = f"  [target {target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"{work}: {figure}{verdict}", flush=True)
    if not met:
        misses.append(work)
