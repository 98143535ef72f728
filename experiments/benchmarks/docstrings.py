"""Labelled text with no download: the first sentences of six packages' docstrings, labelled by their package."""

import ast
import random
import re
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

PACKAGES = ("matplotlib", "numpy", "pandas", "scipy", "sklearn", "torch")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def first_sentences(package: str, count: int) -> list[str]:
    """``count`` different sentences of 5 words or more, from files of the package in a fixed random order."""
    folder = Path(find_spec(package).origin).parent
    files = sorted(path for path in folder.rglob("*.py") if "tests" not in path.parts)
    shuffler = random.Random(0)
    shuffler.shuffle(files)
    found = set()
    for path in files:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and (text := ast.get_docstring(node)):
                sentence = " ".join(re.split(r"\.\s|\n\n", text)[0].split())
                if len(sentence.split()) >= 5:
                    found.add(sentence)
        if len(found) >= 3 * count:
            break
    return shuffler.sample(sorted(found), count)


def embedded(cache: Path, count: int = 700) -> tuple[Tensor, Tensor]:
    """The sentences' embeddings ``(rows, 384)`` and their packages' numbers, kept in ``cache`` between runs."""
    if not cache.exists():
        from sentence_transformers import SentenceTransformer

        sentences = [sentence for package in PACKAGES for sentence in first_sentences(package, count)]
        x = torch.from_numpy(SentenceTransformer(ENCODER, device="cpu").encode(sentences))
        torch.save((x, torch.arange(len(PACKAGES)).repeat_interleave(count)), cache)
    return torch.load(cache)
