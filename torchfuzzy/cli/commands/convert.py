"""``torchfuzzy convert``, and the saving that it shares with ``fit``."""

import warnings
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import torchfuzzy as fz
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.terminal import say
from torchfuzzy.data.wording import counted
from torchfuzzy.formats.fcl.writer import CLAMP_WARNING as FCL_CLAMP_WARNING
from torchfuzzy.formats.fis.saturation import CLAMP_WARNING


def save(model: fz.Mamdani, out: Path, options: Mapping[str, Any]) -> None:
    """Save the model, and repeat the notes at the top of an exported file."""
    with writing(out), warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"{CLAMP_WARNING}|{FCL_CLAMP_WARNING}")  # the notes say the same
        fz.save(model, out, **options)
    if out.suffix.lower() not in (".fis", ".fll", ".fcl"):
        return
    with out.open(encoding="utf-8") as file:
        for line in takewhile(lambda line: line.startswith(("#", "%", "(*")), file):
            comment = line.lstrip("#%(*").strip().removesuffix(" *)")
            if comment.startswith("Note: "):
                say(comment, aside=True)


def run(source: Path, out: Path, options: Mapping[str, Any], *, exact: bool) -> None:
    """Write the system in ``source`` in the format of ``out``."""
    model = fz.load(source, exact=exact)
    save(model, out, options)
    header = f", and its header to {out.with_suffix('.h')}" * (out.suffix.lower() == ".c")
    say(f"Wrote {counted(len(model.rules), 'rule')} to {out}{header}")
