"""Mamdani inference straight from the textbook, in NumPy float64. It shares no code with the package.

Systems are the plain descriptions of ``tests.random_systems``.
"""

from functools import reduce

import numpy as np

AND = {
    "min": np.minimum,
    "product": lambda a, b: a * b,
    "einstein": lambda a, b: a * b / (2 - (a + b - a * b)),
    "bounded_difference": lambda a, b: np.maximum(0, a + b - 1),
    "drastic_product": lambda a, b: np.where(np.maximum(a, b) == 1, np.minimum(a, b), 0),
    "hamacher_product": lambda a, b: a * b / np.where(a + b > 0, a + b - a * b, 1),
    "nilpotent_min": lambda a, b: np.where(a + b > 1, np.minimum(a, b), 0),
}
AGGREGATE = {
    "max": np.maximum,
    "probor": lambda a, b: a + b - a * b,
    "einstein_sum": lambda a, b: (a + b) / (1 + a * b),
    "bounded_sum": lambda a, b: np.minimum(1, a + b),
    "drastic_sum": lambda a, b: np.where(np.minimum(a, b) == 0, np.maximum(a, b), 1),
    "hamacher_sum": lambda a, b: np.where(a * b < 1, (a + b - 2 * a * b) / np.where(a * b < 1, 1 - a * b, 1), 1),
    "nilpotent_max": lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1),
    "sum": np.add,
}
OR = dict(zip(AND, AGGREGATE.values(), strict=False))


def membership(term, x):
    if term.shape == "gaussian":
        center, sigma = term.numbers
        return np.exp(-0.5 * ((x - center) / sigma) ** 2)
    a, b, c, d = term.numbers[:2] + term.numbers[-2:]
    degree = ((b <= x) & (x <= c)).astype(np.float64)
    if a < b:
        degree = np.where((a < x) & (x < b), (x - a) / (b - a), degree)
    if c < d:
        degree = np.where((c < x) & (x < d), (d - x) / (d - c), degree)
    return degree


def center(term):
    return term.numbers[0] if term.shape == "gaussian" else (term.numbers[1] + term.numbers[-2]) / 2


def firing(system, x):
    """Weighted firing strengths, ``(rules, rows)``."""
    degrees = {
        (variable.name, name): membership(term, np.clip(column, variable.low, variable.high))
        for variable, column in zip(system.inputs, x.T, strict=True)
        for name, term in variable.terms.items()
    }
    strengths = []
    for rule in system.rules:
        norm = (AND if rule.connective == "and" else OR)[system.conjunction]
        parts = [1 - degrees[name, t] if negated else degrees[name, t] for name, t, negated in rule.conditions]
        strengths.append(rule.weight * reduce(norm, parts))
    return np.array(strengths)


def integrate(height, edges, rows, tolerance=1e-13):
    """Each row's area and moment under ``height(row, y)``, which may jump at ``edges`` only.

    Simpson's rule on every cell. A cell is cut in four for as long as halving the step changes its area, so
    the points crowd around each kink without anybody working out where it is.
    """
    row = np.repeat(np.arange(rows), len(edges) - 1)
    left, right = np.tile(edges[:-1], rows), np.tile(edges[1:], rows)
    fine, coarse = np.array([1, 4, 2, 4, 1]) / 12, np.array([1, 0, 4, 0, 1]) / 6
    area, moment, scale = np.zeros(rows), np.zeros(rows), None
    while len(row):
        y, width = np.linspace(left, right, 5, axis=1), right - left
        inside = np.clip(y, np.nextafter(left, np.inf)[:, None], np.nextafter(right, -np.inf)[:, None])
        heights = height(row, inside)
        areas = heights @ fine * width
        if scale is None:
            scale = np.bincount(row, areas, rows)
        done = np.abs(areas - heights @ coarse * width) <= tolerance * scale[row]
        done |= width < 1e-11 * (edges[-1] - edges[0])
        area += np.bincount(row[done], areas[done], rows)
        moment += np.bincount(row[done], ((heights * y) @ fine * width)[done], rows)
        row, left, right = np.repeat(row[~done], 4), y[~done, :-1].ravel(), y[~done, 1:].ravel()
    return area, moment


def landmarks(term):
    if term.shape == "gaussian":
        return term.numbers[0] + term.numbers[1] * np.arange(-8, 8.1, 0.25)
    return term.numbers


def dense_points(edges):
    """300 points in each cell, and more that crowd towards its ends, where a faintly fired term keeps its tip."""
    tips = np.geomspace(1e-9, 1e-2, 60)
    shares = np.concatenate([np.linspace(0, 1, 300), tips, 1 - tips])
    return np.unique(np.append(edges[:-1, None] + np.diff(edges)[:, None] * shares[shares < 1], edges[-1]))


def located(defuzzifier, y, heights):
    """The bisector or a maximum of one set, from its ``heights`` at the points ``y``."""
    if not heights.any():
        return np.nan
    if defuzzifier == "bisector":
        area = np.append(0, np.cumsum(np.diff(y) * (heights[1:] + heights[:-1]) / 2))
        return np.interp(area[-1] * np.array([0.5 - 1e-9, 0.5 + 1e-9]), area, y).mean()
    is_top = heights >= heights.max() * (1 - 1e-13)
    starts = y[is_top & ~np.append(False, is_top[:-1])]
    ends = y[is_top & ~np.append(is_top[1:], False)]
    if defuzzifier != "mean_of_maximum":
        return starts[0] if defuzzifier == "smallest_of_maximum" else ends[-1]
    lengths = ends - starts
    return np.average((starts + ends) / 2, weights=lengths if lengths.sum() > 1e-5 * np.ptp(y) else None)


def defuzzify(system, output, fired, rows):
    """One output's values, from ``fired``: the term and the strengths of each rule that concludes it."""
    if system.defuzzifier == "center_average":
        mass = sum((strength for _, strength in fired), np.zeros(rows))
        moment = sum(strength * center(output.terms[name]) for name, strength in fired)
    else:
        imply, aggregate = AND[system.implication], AGGREGATE[system.aggregation]

        def height(row, y):
            curves = {name: membership(term, y) for name, term in output.terms.items()}
            implied = (imply(strength[row, None], curves[name]) for name, strength in fired)
            return reduce(aggregate, implied, np.zeros_like(y))

        corners = [point for term in output.terms.values() for point in landmarks(term)]
        # Uneven cells: a kink at exactly a third of one would pass Simpson's test unnoticed.
        cuts = output.low + (output.high - output.low) * np.linspace(0, 1, 129) ** 1.1
        edges = np.union1d(cuts, np.clip(corners, output.low, output.high))
        if system.defuzzifier != "centroid":
            y = dense_points(edges)
            return np.array([located(system.defuzzifier, y, height([row], y[None])[0]) for row in range(rows)])
        mass, moment = integrate(height, edges, rows)
    return np.divide(moment, mass, out=np.full(rows, np.nan), where=mass > 0)


def predict(system, x):
    """``(rows, inputs)`` to ``(rows, outputs)``, with NaN where no rule fires."""
    strengths = firing(system, x)
    columns = []
    for output in system.outputs:
        fired = [
            (conclusion.term, strength)
            for rule, strength in zip(system.rules, strengths, strict=True)
            for conclusion in rule.conclusions
            if conclusion.variable == output.name
        ]
        columns.append(defuzzify(system, output, fired, len(x)))
    return np.stack(columns, axis=1)
