"""The header: the function's declaration, and names for its inputs, outputs and categories."""

from functools import partial

from torchfuzzy.deploy.c.source import INDENT
from torchfuzzy.deploy.c.text import Names, comment
from torchfuzzy.spec import System, Variable
from torchfuzzy.spec.names import number_text


def _input_note(variable: Variable) -> str:
    note = f"{variable.name}: "
    if variable.is_categorical:
        note += "the number of a category, as below"
    else:
        note += "from {} to {}".format(*map(number_text, variable.range))
        note += ", and clamped to that" if variable.clamp else ", or beyond"
    if variable.date_part:
        note += f"; the {variable.date_part} of {variable.column or variable.name}"
        note += ", in days since 1970" * (variable.date_part == "trend")
    return note + ("" if variable.default is None else f"; NAN counts as {number_text(variable.default)}")


class Interface:
    """The names that the header gives to the places of inputs and outputs."""

    def __init__(self, system: System, function: str, names: Names) -> None:
        new = partial(names.new, function, upper=True)
        self.system = system
        self.function = function
        self.guard = new("h")
        self.counts = new("inputs"), new("outputs")
        self.inputs = [new("input", variable.name) for variable in system.inputs]
        self.outputs = [
            [new("output", v.name, label) for label in v.terms] if v.is_categorical else [new("output", v.name)]
            for v in system.outputs
        ]
        self.categories = [
            [(new(v.name, "is", label), term.middle, label) for label, term in v.terms.items()]
            for v in system.inputs
            if v.is_categorical
        ]

    def header(self, io: str) -> str:
        """The header's text, for a function on arrays of the C type ``io``."""
        inputs = list(zip(self.inputs, map(_input_note, self.system.inputs), strict=True))
        outputs: list[tuple[str, str]] = []
        for variable, names in zip(self.system.outputs, self.outputs, strict=True):
            notes = [f"the probability that {variable.name} is {label}" for label in variable.terms]
            outputs += zip(names, notes if variable.is_categorical else [variable.name], strict=True)
        parts = [f"#ifndef {self.guard}\n#define {self.guard}"]
        for places, count in zip((inputs, outputs), self.counts, strict=True):
            lines = [f"{INDENT}{name}, {comment(note)}\n" for name, note in places]
            parts.append(f"enum {{\n{''.join(lines)}{INDENT}{count}\n}};")
        for categories in self.categories:
            parts.append("\n".join(f"#define {n} {number_text(code)} {comment(own)}" for n, code, own in categories))
        note = (
            "Reads the inputs and writes the outputs, at the places above. An output is NAN where no rule fires and it "
            "has no default. All are NAN where an input is, unless that has a default. The function keeps no state."
        )
        declaration = f"void {self.function}(const {io} inputs[], {io} outputs[]);"
        parts += ['#ifdef __cplusplus\nextern "C" {\n#endif', f"{comment(note)}\n{declaration}"]
        return "\n\n".join([*parts, "#ifdef __cplusplus\n}\n#endif", "#endif\n"])
