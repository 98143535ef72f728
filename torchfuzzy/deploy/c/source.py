"""A C file in the making: its tables and functions, and expressions as their statements."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np
import torch

from torchfuzzy.deploy.c.text import Names, comment, identifier, without_comments, wrapped
from torchfuzzy.deploy.expressions import Expression, Value, symbol
from torchfuzzy.deploy.formulas import Formulas

INDENT = "    "
_INFIX = {"add": ("+", 3), "subtract": ("-", 3), "multiply": ("*", 4), "divide": ("/", 4)}
_INFIX |= {"less": ("<", 2), "at_most": ("<=", 2), "equal": ("==", 2)}
_TIGHTEST = 9
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("torchfuzzy.deploy.c"),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


class Entry(NamedTuple):
    """A symbol's label: one entry of an array, with the name of its index."""

    array: str
    place: int
    name: str

    def __str__(self) -> str:
        return f"{self.array}[{self.name}]"


class Row(list[Value]):
    """The ``count`` numbers of the array that the C expression ``text`` names."""

    def __init__(self, text: str, count: int) -> None:
        super().__init__(symbol(f"{text}[{place}]") for place in range(count))
        self.text = text


def _words(code: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", without_comments(code)))


class Source(Formulas):
    """The definitions of one file, in which each formula is a function. ``real`` is the type that it computes in."""

    def __init__(self, dtype: torch.dtype, names: Names) -> None:
        super().__init__(dtype)
        self.real = "float" if dtype == torch.float32 else "double"
        self.names = names
        self.templates: set[str] = set()
        self._definitions: dict[str, str] = {}
        self._enumerations: list[str] = []
        real = self.real
        for name, body in (("min", "a < b ? a : b"), ("max", "a > b ? a : b")):
            self.define(f"fz_{name}", f"static inline {real} fz_{name}({real} a, {real} b) {{ return {body}; }}")
        self.define("fz_sign", f"static inline {real} fz_sign({real} a) {{ return ({real})((a > 0) - (a < 0)); }}")

    def define(self, name: str, code: str) -> None:
        """Add a table or a function. Only those that the entry point reaches are written."""
        self._definitions.setdefault(name, code)

    def template(self, file: str, name: str, **values: Any) -> None:
        """Define the function ``name`` from a template."""
        self.templates.add(file)
        code = _TEMPLATES.get_template(f"{file}.c.jinja").render(name=name, real=self.real, n=self.number, **values)
        self.define(name, code)

    def enumerate(self, note: str, names: Sequence[str]) -> None:
        """Name the places of an array."""
        if names:
            self._enumerations.append(f"{comment(note)}\nenum {{\n{wrapped(', '.join(names), INDENT)}\n}};")

    def text(self, entry: str) -> str:
        """All that ``entry`` needs, in the order of definition, and then ``entry``."""
        needed = _words(entry)
        for name, code in reversed(self._definitions.items()):
            if name in needed:
                needed |= _words(code)
        return "\n\n".join(
            [*self._enumerations, *(c for name, c in self._definitions.items() if name in needed), entry]
        )

    def number(self, value: float) -> str:
        """The shortest literal that is ``value`` as a ``real``."""
        with np.errstate(over="ignore"):
            rounded = np.float32(value) if self.real == "float" else np.float64(value)
        if not math.isfinite(rounded):
            return "NAN" if math.isnan(rounded) else "-INFINITY" if rounded < 0 else "INFINITY"
        is_normal = abs(value) >= torch.finfo(self.dtype).tiny
        return (str(rounded) if is_normal else "0.0") + "f" * (self.real == "float")

    def table(self, name: str, note: str, rows: Iterable[Any], notes: Sequence[str] = (), kind: str = "") -> str:
        """Define a constant array of numbers or rows, each with a comment. ``kind`` is a type for whole numbers."""
        spell: Callable[[Any], str] = str if kind else self.number
        rows = list(rows)
        is_flat = not isinstance(rows[0], Sequence) or isinstance(rows[0], str)
        items = [spell(row) if is_flat else "{" + ", ".join(map(spell, row)) + "}" for row in rows]
        lines = []
        for item, own in zip(items, notes, strict=False):
            line = f"{INDENT}{item}, {comment(own)}"
            lines.append(line if len(line) <= 120 else f"{comment(own, INDENT)}\n{wrapped(item + ',', INDENT)}")
        if not notes:
            lines = [wrapped(", ".join(items), INDENT)] if is_flat else [wrapped(f"{item},", INDENT) for item in items]
        shape = f"[{len(rows)}]" + ("" if is_flat else f"[{len(rows[0])}]")
        body = "\n".join(lines)
        self.define(name, f"{comment(note)}\nstatic const {kind or self.real} {name}{shape} = {{\n{body}\n}};")
        return name

    def function(self, name: str, note: str, parameters: Sequence[str], body: Sequence[str], kind: str = "void") -> str:
        """Define a function, without the parameters that it does not use. Returns a call with their names."""
        code = "\n".join(body)
        words = _words(code)
        named = {declared.split()[-1].removesuffix("[]"): declared for declared in parameters}
        used = {own: declared for own, declared in named.items() if own in words}
        head = f"static {kind} {name}({', '.join(used.values()) or 'void'})"
        self.define(name, f"{comment(note)}\n{head}\n{{\n{code}\n}}")
        return f"{name}({', '.join(used)})"

    def apply(self, name: str, formula: Callable[..., Any], *arguments: Any) -> Value:
        """A call of a function that holds ``formula``. Rows of numbers must be :class:`Row`."""
        if not any(isinstance(each, Expression | Row) for each in arguments):
            return super().apply(name, formula, *arguments)
        function = "fz_" + identifier(re.sub("(?<=[a-z])(?=[A-Z])", " ", name), 40)
        if function not in self._definitions:
            letters = iter("ab" if len(arguments) == 2 and not any(isinstance(a, Row) for a in arguments) else "x")
            own = [Row("p", len(each)) if isinstance(each, Row) else symbol(next(letters)) for each in arguments]
            declared = [f"const {self.real} p[]" if isinstance(e, Row) else f"{self.real} {e.label}" for e in own]
            body = Block(self)
            body.statement("return {};", super().apply(name, formula, *own))
            code = "\n".join(body.lines)
            self.define(function, f"static inline {self.real} {function}({', '.join(declared)})\n{{\n{code}\n}}")
        operands = tuple(symbol(each.text) if isinstance(each, Row) else each for each in arguments)
        return Expression("call", operands, label=function)


class Block:
    """The statements of one function. A value that a statement uses twice gets a variable."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines: list[str] = []
        self.indent = INDENT
        self._scopes: list[dict[Expression, str]] = [{}]
        self._counts: Counter[str] = Counter()

    def line(self, code: str) -> None:
        """Add ready code."""
        self.lines.append(wrapped(code, self.indent))

    def note(self, text: str) -> None:
        """Add a comment."""
        self.lines.append(comment(text, self.indent))

    def open(self, head: str) -> None:
        """Begin a loop or a branch."""
        self.line(f"{head} {{")
        self.indent += INDENT
        self._scopes.append(dict(self._scopes[-1]))

    def close(self) -> None:
        """End it."""
        self.indent = self.indent.removesuffix(INDENT)
        self._scopes.pop()
        self.line("}")

    def fresh(self, stem: str) -> str:
        """An unused name for a local variable."""
        self._counts[stem] += 1
        return stem if self._counts[stem] == 1 else f"{stem}{self._counts[stem]}"

    def texts(self, values: Sequence[Value]) -> list[str]:
        """Each value as a C expression, after statements for what they share."""
        uses: Counter[Expression] = Counter()
        waiting = list(values)
        while waiting:
            if isinstance(value := waiting.pop(), Expression):
                uses[value] += 1
                waiting += value.operands if uses[value] == 1 and value not in self._scopes[-1] else ()
        return [self._text(value, uses, 0) for value in values]

    def statement(self, form: str, *values: Value) -> None:
        """Add ``form``, with a value in each pair of braces."""
        self.line(form.format(*self.texts(values)))

    def array(self, stem: str, values: Sequence[Value]) -> str:
        """A C expression for an array of ``values``: the one that they lie in, or else a new one."""
        labels = [value.label if isinstance(value, Expression) else None for value in values]
        first = labels[0]
        if isinstance(first, Entry):
            places = [label[:2] if isinstance(label, Entry) else None for label in labels]
            if places == [(first.array, first.place + step) for step in range(len(values))]:
                return f"({first.array} + {first.name})" if first.place else first.array
        texts = self.texts(values)
        name = self.fresh(stem)
        self.line(f"const {self.source.real} {name}[{len(values)}] = {{")
        self.lines += [wrapped(f"{text},", self.indent + INDENT) for text in texts]
        self.line("};")
        return name

    def _text(self, value: Value, uses: Counter[Expression], tightness: int) -> str:
        if not isinstance(value, Expression):
            text = self.source.number(value)
            return f"({text})" if text.startswith("-") and tightness > 3 else text
        if value.operation == "symbol":
            return str(value.label)
        if value in self._scopes[-1]:
            return self._scopes[-1][value]
        text, own = self._operation(value, uses)
        if uses[value] > 1 and own != 2:
            name = self._scopes[-1][value] = self.fresh("t")
            self.line(f"const {self.source.real} {name} = {text};")
            return name
        return f"({text})" if own < tightness else text

    def _operation(self, value: Expression, uses: Counter[Expression]) -> tuple[str, int]:
        """Its text, and how tightly that binds."""
        if value.operation in _INFIX:
            sign, own = _INFIX[value.operation]
            left, right = value.operands
            if value.operation == "subtract" and left == 0:
                return f"-{self._text(right, uses, _TIGHTEST)}", 5
            if own == 2 and not isinstance(left, Expression):
                left, right = right, left
                sign = sign.replace("<", ">")
            return f"{self._text(left, uses, own)} {sign} {self._text(right, uses, own + 1)}", own
        if value.operation == "where":
            return "{} ? {} : {}".format(*(self._text(operand, uses, 2) for operand in value.operands)), 1
        name = {"call": value.label, "min": "fz_min", "max": "fz_max", "sign": "fz_sign"}.get(value.operation)
        name = name or value.operation.replace("abs", "fabs") + "f" * (self.source.real == "float")
        return f"{name}({', '.join(self._text(operand, uses, 0) for operand in value.operands)})", _TIGHTEST
