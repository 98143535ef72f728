"""Sizes past the limits are refused, and sizes below them cost no more than they must."""

import itertools
import subprocess
import sys
from dataclasses import replace

import pytest

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, TIP, tipper
from torchfuzzy.formats import fis, fll, printed
from torchfuzzy.spec import System

GOOD, MID = fz.Condition("service", "good"), fz.Condition("tip", "mid")
CAPPED = """
import itertools, resource
from pathlib import Path
import torchfuzzy as fz

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
*inputs, output = (fz.Variable(f"x{i}", (0, 1), {"a": fz.Triangle(0, 0, 1)}) for i in range(81))
crossed = "if " + " and ".join(f"(x{i} is a or x{i + 40} is a)" for i in range(40)) + " then x80 is a"
Path("long.fis").write_text("0 " * 10_000_000)
for attempt in (
    lambda: fz.Mamdani(inputs, [output], itertools.repeat("if x0 is a then x80 is a")),
    lambda: fz.Mamdani(inputs, [output], "if " + "(" * 4_000_000),
    lambda: fz.Mamdani(inputs, [output], "if " + "x0 is a and " * 4_000_000),
    lambda: fz.save(fz.Mamdani(inputs, [output], crossed), "crossed.fis"),
    lambda: fz.load("long.fis"),
):
    try:
        attempt()
    except fz.FuzzyError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_refusal_fits_in_two_gigabytes(tmp_path):
    run = subprocess.run([sys.executable, "-c", CAPPED], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    causes = ["more rules", "more parentheses", "characters in a rule", "over 200,000 rules", "characters in a line"]
    for cause, line in zip(causes, run.stdout.splitlines(), strict=True):
        assert cause in line


def nested(levels, copies):
    clause = fz.Clause("and", (GOOD,))
    for _ in range(levels - 1):
        clause = fz.Clause("or", (clause,) * copies + (GOOD,))
    return clause


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nested(5000, 1), "nest more than 32"),
        (lambda: nested(30, 2), "more conditions than"),
        (lambda: tipper([fz.Rule(nested(2, 1), ())]), "one conclusion"),
        (lambda: tipper("if service is " + "very " * 33 + "good then tip is mid"), "more hedges"),
        (lambda: tipper("if service is " + "very " * 33 + '"good" then tip is mid'), "more hedges"),
        (lambda: fz.Mamdani(itertools.repeat(FOOD, 100_000), [TIP], ""), "more variables"),
        (lambda: fz.Clause("xor", (GOOD, GOOD)), "Unknown connective"),
        (lambda: fz.Clause("and", ("service is good",)), "must be a Condition"),
        (lambda: fz.Clause("and", (GOOD, fz.Clause("or", ()))), "not empty"),
        (lambda: fz.Rule((GOOD,), (MID,)), "Write Rule"),
        (lambda: replace(TIP, range=(0, 1.7e308)), "Change its unit"),
        (lambda: replace(TIP, range=(0, 5e-324)), "Change its unit"),
        (lambda: fz.Mamdani([replace(FOOD, terms={"far": fz.Gaussian(1e308, 1)})], [TIP], ""), "'far'.*Move it"),
        (
            lambda: fz.Mamdani(
                [FOOD], [replace(TIP, terms={"steep": fz.Linear(1e308, 0)}, defuzzifier="weighted_sum")], ""
            ),
            "'steep'.*Move it",
        ),
    ],
)
def test_refusals(build, message):
    with pytest.raises(fz.FuzzyError, match=message):
        build()


def test_the_largest_nesting_and_chain_of_hedges_survive_saving(tmp_path):
    model = tipper([fz.Rule(nested(32, 1), (MID,)), "if service is " + "very " * 32 + "good then tip is mid"])
    fz.save(model, tmp_path / "a.json")
    assert len(fz.load(tmp_path / "a.json").rules) == 2


def test_blank_lines_and_comments_are_not_counted_as_rules():
    assert len(tipper("\n# a remark\n" * 110_000 + "if service is good then tip is mid").rules) == 1


def test_samples_are_counted_over_all_outputs():
    outputs = [replace(TIP, name=f"tip {count}", resolution=100_000) for count in range(67)]  # 67 × 3 terms > 200
    with pytest.raises(fz.FuzzyError, match=r"'tip 66'.*Lower its resolution"):
        System.build([SERVICE], outputs, "")


def work(action):
    """The lines of Python that ``action`` runs."""
    counter, earlier = itertools.count(), sys.gettrace()

    def trace(*_):
        next(counter)
        return trace

    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(earlier)
    return next(counter)


def many_terms(count, **sampling):
    terms = {f"term {place}": fz.Triangle(place - 1, place, place + 1) for place in range(count)}
    rules = [f"if x is {name} then y is {name}" for name in terms]
    return System.build([fz.Variable("x", (0, count), terms)], [fz.Variable("y", (0, count), terms, **sampling)], rules)


def one_tsukamoto_term(count):
    output = fz.Variable("y", (0, 1), {"up": fz.Ramp(0, 1)})
    return System.build([SERVICE], [output], ["if service is good then y is up"] * count, defuzzifier="tsukamoto")


def many_outputs(count):
    outputs = [replace(TIP, name=f"y{place}") for place in range(count)]
    return System.build([SERVICE], outputs, [f"if service is good then y{place} is mid" for place in range(count)])


def printout(count):
    terms = "".join(f"term {place}: Gaussian({place}, 1)\n" for place in range(count))
    return printed.loads(f"input x in [0, 1]\n{terms}output y in [0, 1]")


@pytest.mark.parametrize(
    "job",
    [
        lambda count: fis.dumps(many_terms(count, resolution=101, sampling="ends")),
        lambda count: fll.dumps(many_terms(count)),
        lambda count: fll.dumps(one_tsukamoto_term(count)),
        many_outputs,
        printout,
    ],
)
def test_work_is_linear_in_size(job):
    job(1)
    assert work(lambda: job(400)) < 5 * work(lambda: job(100))


def test_a_json_file_of_too_many_values(tmp_path):
    (tmp_path / "a.json").write_text("[" + "0," * 10_000_001 + "0]")
    with pytest.raises(fz.FuzzyError, match="more values"):
        fz.load(tmp_path / "a.json")
