"""The centroid of clipped curves, from a few cubic pieces for each face; see ``inference/defuzzifiers/lookup.py``."""

from collections.abc import Sequence

import numpy as np
import torch

from torchfuzzy.deploy.c.source import Block
from torchfuzzy.deploy.expressions import Value, largest, symbol
from torchfuzzy.deploy.levels import Levels
from torchfuzzy.deploy.results import Pair
from torchfuzzy.inference.defuzzifiers.lookup import FaceSearch
from torchfuzzy.inference.defuzzifiers.quadrature import Samples

_TOLERANCE = 2.5e-5
"""A piece's largest error, as a share of the area of its face's smallest term at that level."""

_LEVELS_PER_UNIT = 256


def _levels(curves: torch.Tensor, dtype: torch.dtype) -> np.ndarray:
    """Rising levels from 0 to 1, even in the root of the octaves below 1. Under the least, a face fills linearly."""
    least = max(float(curves.where(curves > 0, 1.0).min()) / 2, torch.finfo(dtype).tiny * 1e3)
    roots = np.arange(int(np.sqrt(-np.log2(least)) * _LEVELS_PER_UNIT) + 1) / _LEVELS_PER_UNIT
    return np.append(0.0, np.exp2(-(roots[::-1] ** 2)))


def _cubic(levels: np.ndarray, filled: np.ndarray, allowed: np.ndarray) -> np.ndarray | None:
    """The coefficients ``(2, 4)`` in ``t``, from 0 to 1, of cubics through the first point; if they fit well enough."""
    t = (levels[1:] - levels[0]) / (levels[-1] - levels[0])
    powers = t[:, None] ** np.arange(1, min(3, len(t)) + 1) / allowed[1:, None]
    rises = (filled[:, 1:] - filled[:, :1]).T / allowed[1:, None]
    size = np.abs(powers).max()
    found = np.linalg.lstsq(powers / size, rises / size)[0]
    if len(t) > 1 and np.abs(powers @ found - rises).max() > 1:
        return None
    return np.concatenate([filled[:, :1], found.T, np.zeros((2, 3 - len(found)))], 1)


def _pieces(levels: np.ndarray, filled: np.ndarray, allowed: np.ndarray) -> list[list[float]]:
    """The fewest pieces that a greedy search finds: each one's floor, 1 / height, and the two cubics."""
    pieces = []
    start = 0
    while start < len(levels) - 1:
        fits = 0
        fails = len(levels) - start
        steps = 1
        while steps > fits:  # Grow the piece until it fails, and then halve the difference.
            own = slice(start, start + steps + 1)
            found = _cubic(levels[own], filled[:, own], allowed[own])
            if found is None:
                fails = steps
            else:
                fits = steps
                cubics = found
            steps = min(8 * fits, (fits + fails) // 2)
        pieces.append([levels[start], 1 / (levels[start + fits] - levels[start]), *cubics.flatten()])
        start += fits
    return pieces


def by_faces(body: Block, own: Levels, levels: Sequence[Value], samples: Samples, sets: Sequence[int]) -> Pair:
    """Area and moment under min implication. ``sets`` gives each level's curve among the ``samples``."""
    source = body.source
    heights = _levels(samples.curves, source.dtype)

    def fill(search: FaceSearch) -> np.ndarray:
        faces = torch.arange(len(search.members)).unsqueeze(1)
        return search.filled(faces, torch.from_numpy(heights).expand(len(faces), -1)).numpy()

    by_term = FaceSearch(samples, torch.tensor(sets))
    is_summed = own.output.method.aggregation == "sum"
    search = by_term if is_summed else FaceSearch(samples, None)
    filled = fill(search)
    areas = fill(by_term)[0]
    users: list[list[int]] = [[] for _ in samples.curves]
    for place, curve in enumerate(sets):
        users[curve].append(place)
    source.template("fill", "fz_fill")
    sums = body.fresh("sums")
    body.line(f"{source.real} {sums}[2] = {{0, 0}};")
    for face, members in enumerate(search.members):
        allowed = np.maximum(_TOLERANCE * areas[members].min(0), 1e-300)
        if (filled[0, face] <= allowed / 10).all():
            continue
        above = ", ".join(own.conclusions[users[curve][0]].term for curve in members)
        note = f"The part of the plane of {own.variable.name} that lies under {above} alone, in pieces for fz_fill."
        pieces = _pieces(heights, filled[:, face], allowed)
        table = source.table(source.names.new(own.variable.name, "face"), note, pieces)
        filling = [levels[place] for curve in members for place in users[curve]]
        for level in filling if is_summed else [largest(filling)]:
            body.statement(f"fz_fill({table}, {len(pieces)}, {{}}, {sums});", level)
    return symbol(f"{sums}[0]"), symbol(f"{sums}[1]")
