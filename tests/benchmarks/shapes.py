"""The two shapes of history that each row runs on."""

import itertools

TEXT = "The quick brown fox jumps over the lazy dog. " * 6 + "Again"
LONG, SHORT = "100 long aggregates", "many short aggregates"
SHAPES = (LONG, SHORT)
_runs = itertools.count()


def aggregate_ids(shape):
    """The aggregate of each event in turn. A short one has 7 events to 6 aggregates, as the real data has."""
    run = next(_runs)
    return (f"{run}-{n % 100 if shape == LONG else n * 6 // 7}" for n in itertools.count())


def payload(number):
    """300 bytes of JSON."""
    return {"text": TEXT, "number": number}
