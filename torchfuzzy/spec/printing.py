"""A system as text for people."""

from torchfuzzy.spec.additive_printing import describe_additive
from torchfuzzy.spec.names import named_value, number_text, rounded
from torchfuzzy.spec.rules import Rule, listed_name
from torchfuzzy.spec.system import System
from torchfuzzy.spec.tables.printing import table_lines
from torchfuzzy.spec.terms import Constant
from torchfuzzy.spec.variable import OWN_SETTINGS, Variable
from torchfuzzy.spec.wording import digits_scale, term_text


def rule_text(rule: Rule) -> str:
    """A rule as a printed model shows it."""
    return rule.text(is_printed=True)


def _variable(variable: Variable, system: System, *, is_input: bool) -> list[str]:
    scale = digits_scale(variable)

    def number(value: float) -> str:
        return number_text(rounded(value, scale))

    when = "if missing" if is_input else "if no rule fires"
    head = f"{'input' if is_input else 'output'} {listed_name(variable.name)}"
    if variable.is_categorical:
        head += f" is one of {', '.join(map(listed_name, variable.terms))}"
        usual = [listed_name(name) for name, term in variable.terms.items() if term.middle == variable.default]
        return [head + "".join(f"; {name} {when}" for name in usual)]
    head += f" in [{number(variable.range[0])}, {number(variable.range[1])}]{' or beyond' * (not variable.clamp)}"
    if variable.default is not None:
        head += f", {number(variable.default)} {when}"
    lines = [head]
    if own := [f"{key}={value}" for key, usual in OWN_SETTINGS.items() if (value := getattr(variable, key)) != usual]:
        lines.append(f"  using {', '.join(own)}")
    for name, term in variable.terms.items():
        value = named_value(name)
        centre_alone_counts = isinstance(term, Constant) or not (is_input or system.method(variable).integrates)
        if (
            value is None
            or not centre_alone_counts
            or rounded(value, variable.span) != rounded(term.middle, variable.span)
        ):
            lines.append(f"  {listed_name(name)}: {term_text(term, scale)}")
    return lines


def describe(system: System) -> str:
    """The operators, the variables with their terms, and the rules.

    An output term such as ``about 14.2`` is not listed where its name says all that matters.
    Rules that fill a table of two inputs are printed as that table.
    """
    if system.is_additive:
        return describe_additive(system)
    used = ["implication"] * system.integrates + ["aggregation"] * (
        system.integrates or system.defuzzifier in ("centroid", "vote")
    )
    used = ["disjunction"] * (system.disjunction is not None) + used
    settings = ["conjunction", *used, "defuzzifier"]
    lines = [", ".join(f"{setting}: {getattr(system, setting)}" for setting in settings)]
    for variable in system.inputs:
        lines += _variable(variable, system, is_input=True)
    for variable in system.outputs:
        lines += _variable(variable, system, is_input=False)
    lines.append(f"{len(system.rules)} rule{'s' * (len(system.rules) != 1)}")
    lines += [f"  {line}" for line in table_lines(system) or map(rule_text, system.rules)]
    if system.fallback is not None:
        lines.append(f"Where no rule fires at {system.fallback:g} or more, the largest sum of memberships wins.")
    return "\n".join(lines)
