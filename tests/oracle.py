"""Mamdani inference straight from the textbook, in NumPy float64. It shares no code with the package.

Systems are the plain descriptions of ``experiments.systems``.
"""

from functools import reduce

import numpy as np

AND = {
    "min": np.minimum,
    "product": lambda a, b: a * b,
    "einstein": lambda a, b: a * b / (2 - (a + b - a * b)),
}
OR = {
    "min": np.maximum,
    "product": lambda a, b: a + b - a * b,
    "einstein": lambda a, b: (a + b) / (1 + a * b),
}
AGGREGATE = {"max": np.maximum, "sum": np.add, "probor": OR["product"], "einstein_sum": OR["einstein"]}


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

        corners = [n for term in output.terms.values() if term.shape != "gaussian" for n in term.numbers]
        # Uneven cells: a kink at exactly a third of one would pass Simpson's test unnoticed.
        cuts = output.low + (output.high - output.low) * np.linspace(0, 1, 129) ** 1.1
        edges = np.union1d(cuts, np.clip(corners, output.low, output.high))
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
