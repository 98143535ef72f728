"""The default reduction: keep the features, rules and conditions that held-out rows need."""

import numpy as np

from torchfuzzy.learn.rough.decision_table import ANY, DecisionTable, tabulate
from torchfuzzy.learn.rough.held_out import NO_ROW, Contest, HeldOut
from torchfuzzy.learn.rough.scoring import Rows, best

# How many correct rows each part must earn, of 200. Prices grow as the root of the rows, as chance gains do.
TABLE_FEATURE_PRICE = 0.3
RULE_FEATURE_PRICE = 1.0
RULE_PRICE = 0.5
CONDITION_PRICE = 0.3

FOLDS = 5
ENOUGH_TESTED_ROWS = 600
TOLERANCE = 0.02
"""The accuracy that reduction may lose, in cross-validation."""


def _price(price: float, rows: Rows) -> float:
    return price * (len(rows) / 200) ** 0.5


def _relevance(rows: Rows) -> np.ndarray:
    """For each feature, the share of the variance of its best term's rank that lies between the classes."""
    ranks = rows.degrees.argmax(1).astype(float)
    ranks -= ranks.mean(1, keepdims=True)
    members = rows.y == np.unique(rows.y)[:, None]
    between = ((ranks @ members.T) ** 2 / members.sum(1)).sum(1)
    return between / (ranks**2).sum(1).clip(1e-9)


def _with_needed_features(rules: HeldOut, price: float) -> HeldOut:
    """Drop each feature that earns less than its ``price``, the least relevant first. One always stays."""

    def joined(scores: np.ndarray, features: list[int]) -> np.ndarray:
        both = rules.with_features(features).scores()
        np.minimum(both[0], scores[0], out=both[0])
        both[1] += scores[1]
        return both

    def needed(features: list[int], others: np.ndarray) -> list[int]:
        # `others` scores the other features that are still in. Halving shares it: n log n work, and not n².
        if len(features) == 1:
            gain = rules.credit(joined(others, features)) - rules.credit(others)
            return features if gain > _price(price, rules.rows) else []
        first = features[: len(features) // 2]
        second = features[len(features) // 2 :]
        first = needed(first, joined(others, second))
        return first + needed(second, joined(others, first))

    named = rules.table.features
    order = [int(feature) for feature in np.argsort(_relevance(rules.rows), kind="stable") if feature in named]
    nothing = rules.with_features([]).scores()
    # Among many idle features each seems to matter by chance, so the tail of the ranking is first judged as a whole.
    scores = nothing
    worth = []
    for count, feature in enumerate(reversed(order)):
        scores = joined(scores, [feature])
        worth.append(rules.credit(scores) - count * _price(price, rules.rows))
    order = order[-1 - int(np.argmax(worth)) :]
    return rules.with_features(needed(order, nothing) or order[-1:])


def _with_needed_rules(rules: HeldOut) -> HeldOut:
    """Start from each class's most central rule. The classes take turns to add their best, while it earns its price."""
    rows = rules.rows
    decisions = rules.table.decisions
    scores = rules.scores()
    places = {label: np.flatnonzero(decisions == label) for label in np.unique(decisions).tolist()}
    kept = [own[scores[1, own][:, rows.y == label].sum(1).argmax()] for label, own in places.items()]
    by_class = rows.by_class(scores[:, kept], decisions[kept])
    count = 0
    while count < len(kept):
        count = len(kept)
        for label, own in places.items():
            contest = Contest(rows, by_class, label)
            trials = np.maximum(scores[:, own], by_class[:, label, None])
            gains = contest.credits(trials) - contest.credit(by_class[:, label])
            if gains.max() > _price(RULE_PRICE, rows):
                by_class[:, label] = trials[:, gains.argmax()]
                kept.append(own[gains.argmax()])
    return rules.with_rules(np.sort(kept))


def _shortened(rule: HeldOut, contest: Contest, rest: np.ndarray) -> HeldOut:
    """One ``rule`` less the conditions that do not earn their price, beside the ``rest`` of its class's scores."""
    values = rule.table.values[0].copy()
    credit = contest.credit(np.maximum(rule.scores()[:, 0], rest))
    while len(named := np.flatnonzero(values != ANY)) > 1:
        degrees = rule.rows.degrees[named, values[named]]  # (conditions, rows)
        if rule.sources[0] != NO_ROW:
            degrees[:, rule.sources[0]] = 0
        lowest, second = np.sort(degrees, axis=0)[:2]
        without_each = np.stack([np.where(degrees == lowest, second, lowest), degrees.sum(0) - degrees])
        credits = contest.credits(np.maximum(without_each, rest[:, None]))
        if credit - credits.max() >= _price(CONDITION_PRICE, rule.rows):
            break
        credit = credits.max()
        values[named[credits.argmax()]] = ANY
    return rule.with_values(values[None])


def _with_needed_conditions(rules: HeldOut) -> HeldOut:
    """Drop each rule that no longer earns its price, unless it is its class's last, and shorten the others."""
    rows = rules.rows
    decisions = rules.table.decisions
    values = rules.table.values.copy()
    scores = rules.scores()
    by_class = rows.by_class(scores, decisions)
    kept = np.ones(len(values), dtype=bool)
    for label in np.unique(decisions).tolist():
        contest = Contest(rows, by_class, label)
        for place in np.flatnonzero(decisions == label)[::-1]:
            kept[place] = False
            others = kept & (decisions == label)
            rest = best(scores[:, others])
            gain = contest.credit(np.maximum(scores[:, place], rest)) - contest.credit(rest)
            if gain >= _price(RULE_PRICE, rows) or not others.any():
                rule = _shortened(rules.with_rules(np.array([place])), contest, rest)
                values[place] = rule.table.values[0]
                scores[:, place] = rule.scores()[:, 0]
                kept[place] = True
        by_class[:, label] = best(scores[:, kept & (decisions == label)])
    return rules.with_values(values).with_rules(kept)


def _reduced(table: DecisionTable, rows: Rows, values: np.ndarray) -> tuple[tuple[int, ...], DecisionTable]:
    rules = _with_needed_features(HeldOut.of(table, rows, values), TABLE_FEATURE_PRICE)
    features = rules.table.features
    rules = _with_needed_features(_with_needed_rules(rules), RULE_FEATURE_PRICE)
    for _ in range(2):  # the second pass finds what the first one's shorter rules have made spare
        rules = _with_needed_conditions(rules)
    return features, rules.table.restricted(features).without_conflicts()


def _cost_of_reduction(rows: Rows, values: np.ndarray) -> float:
    """The accuracy that reduction loses, on rows that had no part in the table or in reducing it."""
    folds = np.argsort(np.argsort(rows.y, kind="stable")) % FOLDS
    lost = tested = 0
    for fold in np.unique(folds):
        is_training = folds != fold
        if tested >= ENOUGH_TESTED_ROWS or not is_training.any():
            break
        table = tabulate(values[is_training], rows.y[is_training])
        _, reduced = _reduced(table, rows.take(is_training), values[is_training])
        test = rows.take(~is_training)
        lost += test.correct_under(table.without_conflicts()) - test.correct_under(reduced)
        tested += len(test)
    return lost / max(1, tested)


def reduce_to_needed(table: DecisionTable, rows: Rows, values: np.ndarray) -> tuple[tuple[int, ...], DecisionTable]:
    """The features that ``table`` needs and a few rules on them, or the whole table if those would do worse.

    ``values`` ``(rows, features)`` are what ``rows`` put into the table.
    """
    if _cost_of_reduction(rows, values) > TOLERANCE:
        return table.features, table.without_conflicts()
    return _reduced(table, rows, values)
