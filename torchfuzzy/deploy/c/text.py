"""Users' text as C identifiers and comments. None of it can end up as code."""

import re
import textwrap
import unicodedata

WIDTH = 116

_KEYWORDS = """
    alignas alignof asm auto bool break case catch char class const constexpr continue default delete do double else
    enum export extern false float for friend goto if inline int linux long main namespace new not nullptr operator or
    and xor private protected public register restrict return short signed sizeof static struct switch template this
    throw true try typedef typeof union unix unsigned using virtual void volatile while
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cimag conj copysign cos cosh creal drem erf erfc exp
    exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf isnan j0 j1 jn ldexp
    lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow remainder
    remquo rint round scalb scalbln scalbn significand sin sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
_LIBRARY = """
    abort abs access alarm calloc clock close double_t exit float_t fork fpclassify free getc index isfinite isnormal
    labs link malloc memcmp memcpy memmove memset open pipe poll printf putc puts raise rand random read realloc remove
    rename scanf select send signal signbit signgam sleep strcmp strcpy strlen system time wait write
"""
_RESERVED = {*_KEYWORDS.split(), *_LIBRARY.split(), *(name + end for name in _MATH.split() for end in ("", "f", "l"))}


def identifier(text: str, limit: int = 24) -> str:
    """The letters and digits of ``text``, in lower case, with a letter first.

    >>> identifier("2nd Größe (m²) */")
    'x_2nd_grosse_m2'
    """
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[a-z0-9]+", plain))[:limit].rstrip("_")
    return name if name[:1].isalpha() else f"x_{name}".rstrip("_")


def function_name(text: str) -> str:
    """A name for the public function, which neither C nor its library has taken."""
    name = text if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", text) else identifier(text, 63)
    is_taken = name in _RESERVED or name.lower().startswith("fz_") or name in ("NAN", "INFINITY", "NULL")
    return f"model_{name}" if is_taken else name


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, *taken: str) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def new(self, *parts: str, upper: bool = False) -> str:
        """An unused identifier from ``parts``."""
        words = [identifier(parts[0])] + [identifier(f"a {part}", 26)[2:] for part in parts[1:]]
        stem = "_".join(filter(None, words))
        name = stem = stem.upper() if upper else stem
        while name in self._taken or name in _RESERVED:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


def comment(text: str, indent: str = "") -> str:
    """``text`` as a comment. Marks that would end it, nest it or make a trigraph get a space between them.

    >>> comment("a */ b")
    '/* a * / b */'
    """
    visible = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    safe = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)
    lines = textwrap.wrap(safe, WIDTH - len(indent) - 6, break_long_words=False, break_on_hyphens=False)
    # A backslash at the end of a line would join it to the next.
    lines = [line + " ." if line.endswith("\\") else line for line in lines]
    return f"{indent}/* " + f"\n{indent}   ".join(lines) + " */"


def without_comments(code: str) -> str:
    """``code`` with its comments taken out."""
    return re.sub(r"(?s)/\*.*?\*/", "", code)


def wrapped(code: str, indent: str = "") -> str:
    """One statement or list, broken into lines."""
    options = {"initial_indent": indent, "subsequent_indent": indent + "    ", "break_on_hyphens": False}
    if len(indent + code) <= WIDTH:
        return indent + code
    return textwrap.fill(code, WIDTH, break_long_words=False, **options)  # type: ignore[arg-type]
