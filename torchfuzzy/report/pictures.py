"""The page's pictures, each as the address of an image."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from torchfuzzy import plot
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot import classes
from torchfuzzy.spec import Variable

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "torchfuzzy", "text.parse_math": False, "text.usetex": False}


@contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        yield


def _address(figure: Figure) -> str:
    """A figure as the address of an image. In an ``img`` element, an SVG can neither run nor fetch."""
    text = io.StringIO()
    figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(_NOT_XML.sub(" ", text.getvalue()).encode()).decode()


@_drawing()
def terms(model: Mamdani, name: str, data: pd.DataFrame | None) -> str:
    """A variable's terms."""
    figure = Figure((4.6, 2.7), layout="constrained")
    plot.terms(model, name, data=data, ax=figure.subplots()).set_ylabel("Match")
    return _address(figure)


@_drawing()
def effects(model: Mamdani, output: Variable, names: list[str], data: pd.DataFrame) -> dict[str, str]:
    """Each input's effect, on one scale."""
    many = {variable.name for variable in model.inputs if len(variable.terms) > 5}
    figures = {name: Figure((4.6, 4 if name in many else 3), layout="constrained") for name in names}
    axes = [figure.subplots() for figure in figures.values()]
    plot.effects(model, data if len(data) else None, axes, inputs=names, output=output.name)
    return {name: _address(figure) for name, figure in figures.items()}


@_drawing()
def calibration(probability: np.ndarray, happened: np.ndarray, event: str) -> str:
    """How often an event happened, against its probability."""
    figure = Figure((4.6, 3.4), layout="constrained")
    classes.calibration(probability, happened, event, figure.subplots())
    return _address(figure)


@_drawing()
def confusion(counts: np.ndarray, names: Sequence[str]) -> str:
    """The confusion matrix of many classes."""
    side = max(5, 2.5 + len(names) / 5)
    figure = Figure((side, side), layout="constrained")
    classes.confusion(counts, names, figure.subplots())
    return _address(figure)
