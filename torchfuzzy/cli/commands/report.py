"""``torchfuzzy report``: write one HTML page about a saved model, or about one learned from the table."""

from pathlib import Path

from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.terminal import note, progress_bar, say
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import counted
from torchfuzzy.errors import FuzzyError
from torchfuzzy.files import atomic_write
from torchfuzzy.report import page, subject


def run(model_path: Path | None, data: Path, out: Path, target: str | None, seed: int, settings: ReadSettings) -> None:
    """Write the page to ``out``. With no ``model_path``, learn a model of ``target`` first."""
    if model_path is not None:
        about = subject.saved(model_path, data, target, seed, settings)
    elif target is not None:
        with progress_bar("Fitting") as progress:
            about = subject.learned(data, target, seed, settings, progress)
    else:
        raise FuzzyError("With no model, report learns one, so name the column to predict with --target.")
    for text in about.notes:
        note(text)
    say("Scoring and drawing", aside=True)
    html = page.render(
        about.model,
        about.output,
        about.inputs,
        about.target,
        about.rows,
        source=data.name,
        model_name=model_path.name if model_path else None,
        seed=seed,
        notes=about.notes,
        trial=about.trial,
    )
    with writing(out), atomic_write(out) as file:
        file.write(html)
    say(f"Wrote a report on {counted(len(about.model.rules), 'rule')} to {out}")
