"""Even partitions, rule tables, and their printout."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
import torch

import torchfuzzy as fz

NAMES = ["N", "Z", "P"]
E, DE, U = (fz.Variable(name, (-1, 1), NAMES) for name in ("e", "de", "u"))
CELLS = [["N", "N", "Z"], ["N", None, "P"], [None, "Z", "P"]]
RULES = [
    "if e is N and de is N then u is N",
    "if e is N and de is Z then u is N",
    "if e is N and de is P then u is Z",
    "if e is Z and de is N then u is N",
    "if e is Z and de is P then u is P",
    "if e is P and de is Z then u is Z",
    "if e is P and de is P then u is P",
]
FRAME = pd.DataFrame(CELLS, index=NAMES, columns=NAMES)
PRINTED = """7 rules
  table of u, with e down and de across
    | N  Z  P
  N | N  N  Z  # rules 1 to 3
  Z | N  -  P  # rules 4 to 5
  P | -  Z  P  # rules 6 to 7"""


def controller(rules=RULES):
    return fz.Mamdani([E, DE], [U], rules)


def texts(rules):
    return list(map(str, rules))


def test_names_make_even_triangles():
    terms = fz.Variable("x", (0, 10), ("a", "b", "c")).terms
    assert terms == {"a": fz.Triangle(0, 0, 5), "b": fz.Triangle(0, 5, 10), "c": fz.Triangle(5, 10, 10)}
    assert list(fz.Variable("x", (0, 1), np.int64(3)).terms) == ["low", "medium", "high"]


@pytest.mark.parametrize("count", [2, 4, 7, 12])
def test_a_symmetric_range_gives_exact_mirror_images(count):
    points = [p for term in fz.Variable("x", (-0.7, 0.7), count).terms.values() for p in term.parameters]
    assert points == [-p for p in reversed(points)]
    assert points[1::3] == pytest.approx(np.linspace(-0.7, 0.7, count))


@pytest.mark.parametrize("terms", [1, -3, 10**12, 2.5, True, "NZP", ["a"], ["a", "a"], ["a", ""], {"a", "b"}, [1, 2]])
def test_bad_partitions_are_refused(terms):
    with pytest.raises(fz.FuzzyError, match="'x'"):
        fz.Variable("x", (0, 1), terms)


def test_an_even_output_under_the_centroid():
    result = controller()(torch.tensor([[1.0, 1.0], [1.0, 0.0], [-1.0, -1.0]]))
    assert result.flatten().tolist() == pytest.approx([2 / 3, 0, -2 / 3], abs=1e-6)


@pytest.mark.parametrize(
    "table",
    [
        CELLS,
        np.array(CELLS),
        [["n", "N", " z "], ["N", float("nan"), "P"], ["", "Z", "p"]],
        [["", "P", "Z", "N"], ["P", "P", "Z", "-"], ["N", "Z", "N", "N"], ["Z", "P", pd.NA, "N"]],
        FRAME,
        FRAME.iloc[[2, 0, 1], [1, 2, 0]],
        FRAME.iloc[::-1].rename_axis("e").reset_index(),
        FRAME.reset_index(drop=True).iloc[:, ::-1],
        pd.DataFrame(CELLS),
        pd.read_csv(io.StringIO(FRAME.to_csv()), index_col=0),
        FRAME.to_csv(),
        FRAME.to_csv(sep="\t", lineterminator="\r\n"),
        FRAME.to_csv(sep="\t", header=False, index=False),
        "\ufeff" + FRAME.to_csv(sep=";", index=False),
        str(FRAME.rename_axis(index="e", columns="de")),
        "N N Z\nN - P\n- Z P",
        "N, N, Z;\nN, -, P;\n-, Z, P",
        "\n  e \\ de  N Z P\n  N  N N Z\n  Z  N - P\n  P  - Z P\n",
        "P - Z P\nZ N - P\nN N N Z",
        "| e\\de | N | Z | P |\n|---|:-:|--:|---|\n| **N** | N | N | Z |\n| **Z** | N | | P |\n| **P** | | Z | P |",
        "|N|Z|P|\n|-|-|-|\n|N|N|Z|\n|N||P|\n||Z|P|",
        "  | N Z P\n--+------\nN | N N Z\nZ | N - P\nP | - Z P",
        PRINTED.split("\n", 2)[2],
    ],
)
def test_each_way_to_write_a_table_gives_the_same_rules(table):
    assert texts(fz.rule_table(E, DE, U, table)) == RULES


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("N N Z\nN - PP\n- Z P", "cell where e is Z and de is P: 'u' has no term 'PP'. Did you mean 'P'"),
        ([["N", "N", True], *CELLS[1:]], "cell where e is N and de is P"),
        ([["N", "N", float("inf")], *CELLS[1:]], "cell where e is N and de is P"),
        ("N N Z\nN P\n- Z P", r"Row 2 \(N P\) has 2 cells"),
        (CELLS[:2], "2 rows, but 'e' has 3 terms"),
        (CELLS * 2, "6 rows, but 'e' has 3 terms"),
        (FRAME.iloc[:2], "no row for e is P"),
        (FRAME.iloc[:2].to_csv(), "no row for e is P"),
        (FRAME.iloc[:, :2], "no column for de is P"),
        (FRAME.iloc[:, :2].to_csv(), "label of column 1"),
        (FRAME.set_axis(["N", "Z", "n"]), "'N' as the label of rows 1 and 3"),
        (FRAME.set_axis(["N", "Z", "Q"], axis=1), "label of column 3: 'de' has no term 'Q'"),
        (FRAME.rename_axis("de"), "Swap"),
        ("de\\e N Z P\nN N N Z\nZ N - P\nP - Z P", "Swap"),
        (" \n", "empty"),
        (["N N Z", "N - P", "- Z P"], "list of rows"),
        (None, "list of rows"),
    ],
)
def test_a_faulty_table_is_refused_by_its_place(table, message):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.rule_table(E, DE, U, table)


def test_letter_case_must_be_unambiguous():
    output = fz.Variable("u", (0, 1), ["ab", "AB"])
    assert {rule.conclusions[0].term for rule in fz.rule_table(E, DE, output, [["ab", "AB", "-"]] * 3)} == {"ab", "AB"}
    with pytest.raises(fz.FuzzyError, match="e is N and de is N: 'Ab' could be 'ab' or 'AB'"):
        fz.rule_table(E, DE, output, [["Ab", "AB", "-"]] * 3)


def test_numbers_are_constants():
    output = fz.Variable("u", (-9, 9))
    numbers = np.arange(-4, 5).reshape(3, 3) / 3
    model = fz.Mamdani([E, DE], [output], fz.rule_table(E, DE, output, numbers), defuzzifier="center_average")
    peaks = torch.cartesian_prod(*[torch.tensor([-1.0, 0, 1])] * 2)
    np.testing.assert_allclose(model(peaks).detach().reshape(3, 3), numbers, atol=1e-5)
    assert "about" not in str(model)
    assert fz.from_text(str(model)).system == model.system


def test_a_table_prints_as_one_and_lines_still_read():
    model = controller()
    assert str(model).endswith(PRINTED)
    assert fz.from_text(str(model).replace("\n", "\r\n")).system == model.system
    assert fz.from_text(str(model).replace(PRINTED, "\n  ".join(["7 rules", *RULES]))).system == model.system


@pytest.mark.parametrize(("by_column", "down", "across"), list(itertools.product([False, True], [1, -1], [1, -1])))
def test_a_printed_table_keeps_the_order_of_rules_and_conditions(by_column, down, across):
    cells = [pair[:: -1 if by_column else 1] for pair in itertools.product(NAMES[::down], NAMES[::across])]
    model = controller([f"if e is {a} and de is {b} then u is {a}" for a, b in cells])
    assert "table of u" in str(model)
    assert fz.from_text(str(model)).rules == model.rules


@pytest.mark.parametrize(
    "rules",
    [
        RULES[:4],
        [RULES[3], *RULES[:3], *RULES[4:]],
        [*RULES, RULES[-1]],
        [*RULES, "otherwise u is Z"],
        [*RULES[:-1], "if e is P and de is P then u is P with 0.5"],
        [*RULES[:-1], "if e is P or de is P then u is P"],
        [*RULES[:-1], "if e is P and de is not P then u is P"],
        [*RULES[:-1], "if e is P and de is P then u is very P"],
        [*RULES[:-1], "if de is P and e is P then u is P"],
    ],
)
def test_other_rules_print_one_to_a_line(rules):
    assert str(controller(rules)).endswith("\n  ".join(rules))


@pytest.mark.parametrize(
    "names",
    [["a b", "if", "x|y"], ['"', "#1", "a,b"], ["1", "2", "nan"], ["None", "**x**", "é\t"], ["-", "z", "input"]],
)
def test_odd_names_read_back(names):
    first, second, output = (fz.Variable(name, (0, 1), names) for name in ("go down", "b, and c", "u | v"))
    model = fz.Mamdani([first, second], [output], fz.rule_table(first, second, output, [names] * 3))
    assert len(model.rules) == 9
    assert fz.from_text(str(model)).system == model.system


def test_an_edited_table_reads_back():
    text = str(controller()).replace("Z | N  -  P", "z|N Z -").replace("  P | -  Z  P", "if e is P then u is P")
    expected = [*RULES[:4], "if e is Z and de is Z then u is Z", "if e is P then u is P"]
    assert texts(fz.from_text(text).rules) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Z | N  -  P", "Z | N  Q  P", "Line 18 .*e is Z and de is Z: 'u' has no term 'Q'"),
        ("Z | N  -  P", "Z | N  P", "Line 18 .*has 2 cells"),
        ("Z | N  -  P", "N | N  -  P", "Line 18 .*rows 1 and 2"),
        ("    | N  Z  P\n", "", "Line 16 .*starts with a bar"),
        ("de across", "dee across", "Line 15 .*Did you mean 'de'"),
        ("de across", "de down", "Line 15 .*table of u, with e down"),
        ("6 to 7", "\nif e is Q then u is P", "line 20 .*no term 'Q'"),
    ],
)
def test_a_faulty_edit_names_its_line(old, new, message):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.from_text(str(controller()).replace(old, new))
