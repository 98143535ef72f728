"""Decision tables, against brute force from the definitions."""

from itertools import combinations, product

import numpy as np
import pytest

from torchfuzzy.learn import DecisionTable

ANY = -1


def rows_of(table):
    return list(zip(map(tuple, table.values.tolist()), table.decisions.tolist(), strict=True))


def differences(a, b):
    return {at for at, (p, q) in enumerate(zip(a, b, strict=True)) if p != q and ANY not in (p, q)}


def entries(table):
    """The features that tell two rows apart, for each pair of rows of different classes."""
    pairs = combinations(enumerate(rows_of(table)), 2)
    return {(i, j): differences(a, b) for (i, (a, first)), (j, (b, second)) in pairs if first != second}


def discerns(features, needs):
    return all(not need.isdisjoint(features) for need in needs if need)


def is_minimal(features, needs):
    return discerns(features, needs) and not any(discerns(set(features) - {at}, needs) for at in features)


def all_reducts(table):
    needs, count = entries(table).values(), table.values.shape[1]
    subsets = (subset for size in range(count + 1) for subset in combinations(range(count), size))
    return [subset for subset in subsets if is_minimal(subset, needs)]


def subsumes(general, special):
    return all(p in (ANY, q) for p, q in zip(general, special, strict=True))


def random_table(seed, kind):
    random = np.random.default_rng(seed)
    rows, features = random.integers(2, 15), random.integers(1, 8)
    values = random.integers(0, random.integers(2, 5), (rows, features))
    decisions = random.integers(0, 3, rows)
    if kind == "consistent":
        _, first, inverse = np.unique(values, axis=0, return_index=True, return_inverse=True)
        decisions = decisions[first][inverse.ravel()]
    elif kind == "conflicting":
        values, decisions = np.vstack([values, values[:2]]), np.append(decisions, (decisions[:2] + 1) % 3)
    else:
        values[random.random(values.shape) < 0.25] = ANY
    return DecisionTable(values, decisions)


@pytest.fixture(params=["consistent", "conflicting", "with blanks"])
def tables(request):
    return [random_table(seed, request.param) for seed in range(60)]


def check_reduced_values(table):
    before, after = rows_of(table), rows_of(table.reduced_values())

    def reduces(rule, row, decision):
        needs = [differences(row, other) for other, its in before if its != decision]
        return subsumes(rule, row) and is_minimal([at for at, value in enumerate(rule) if value != ANY], needs)

    for rule, decision in after:
        assert any(its == decision and reduces(rule, row, decision) for row, its in before)
    for row, decision in before:
        assert any(its == decision and subsumes(rule, row) for rule, its in after)
    for (a, first), (b, second) in combinations(after, 2):
        assert first != second or not (subsumes(a, b) or subsumes(b, a))


def test_discernibility(tables):
    for table in tables:
        rows, features = table.values.shape
        expected = np.zeros((rows, rows, features), dtype=bool)
        for (i, j), entry in entries(table).items():
            expected[i, j, list(entry)] = expected[j, i, list(entry)] = True
        np.testing.assert_array_equal(table.discernibility(), expected, strict=True)


def test_conflicts_are_the_empty_entries(tables):
    for table in tables:
        assert sorted(table.conflicts()) == [pair for pair, entry in entries(table).items() if not entry]


def test_reducts_and_their_core(tables):
    for table in tables:
        expected, found = all_reducts(table), table.reducts()
        assert sorted(found) == sorted(expected)
        assert list(map(len, found)) == list(map(len, expected))
        assert table.core() == tuple(sorted(set.intersection(*map(set, expected))))


def test_restricted(tables):
    for table, kept in product(tables, [(), (0,), (0, 2, 3)]):
        kept = tuple(at for at in kept if at < table.values.shape[1])
        before = rows_of(table)
        expected = {(tuple(v if at in kept else ANY for at, v in enumerate(row)), its) for row, its in before}
        assert sorted(rows_of(table.restricted(kept))) == sorted(expected)
        assert rows_of(table) == before


def test_reduced_values(tables):
    for table in tables:
        check_reduced_values(table)
        check_reduced_values(table.restricted(table.reducts()[0]))


def test_a_small_table():
    # The class is 1 where both of the first two features are. The third copies the second.
    table = DecisionTable(np.array([[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]]), np.array([0, 0, 0, 1]))
    assert table.discernibility()[3].astype(int).tolist() == [[1, 1, 1], [1, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert (table.conflicts(), table.core(), sorted(table.reducts())) == ([], (0,), [(0, 1), (0, 2)])
    rules = rows_of(table.restricted((0, 1)).reduced_values())
    assert sorted(rules) == [((ANY, 0, ANY), 0), ((0, ANY, ANY), 0), ((1, 1, ANY), 1)]
    assert len(table.restricted((0,)).conflicts()) == 1


def test_one_class_needs_no_feature():
    table = DecisionTable(np.array([[0, 1], [1, 0]]), np.array([2, 2]))
    assert (table.core(), table.reducts()) == ((), [()])
    assert rows_of(table.reduced_values()) == [((ANY, ANY), 2)]


def test_sixteen_features_give_every_reduct():
    # Each row differs from the first in its own pair of features, so a reduct takes one of each pair.
    values = np.vstack([np.zeros(16, dtype=int), np.eye(8, dtype=int).repeat(2, axis=1)])
    table = DecisionTable(values, np.array([0] + [1] * 8))
    assert sorted(table.reducts()) == list(product(*((at, at + 1) for at in range(0, 16, 2))))


@pytest.mark.parametrize("features", [17, 60, 70])
def test_greedy_reducts_are_minimal(features):
    random = np.random.default_rng(features)
    values, decisions = random.integers(0, 3, (60, features)), random.integers(0, 3, 60)
    values[1], values[3], decisions[:4] = values[0], values[2], [0, 1, 0, 1]
    values[3, -1] += 1
    table = DecisionTable(values, decisions)
    found, needs = table.reducts(), entries(table).values()
    assert (table.conflicts(), table.core()) == ([(0, 1)], (features - 1,))
    assert 0 < len(found) == len(set(found))
    assert found == sorted(found, key=len)
    for reduct in found:
        assert reduct == tuple(sorted(reduct))
        assert is_minimal(reduct, needs)
    check_reduced_values(table)
