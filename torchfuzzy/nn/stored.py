"""A system's structure as the bytes in a ``state_dict``, and the migration of a version 1 state."""

import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.bank import TermBank, output_bank
from torchfuzzy.limits import MAX_STRUCTURE_BYTES, check_limit
from torchfuzzy.spec import System


def pack(system: System) -> bytes:
    """The model file of ``system``, compressed."""
    from torchfuzzy.formats import model_file

    return zlib.compress(model_file.dumps(system).encode(), 1)


def _text(packed: bytes, key: str) -> str:
    unpacker = zlib.decompressobj()
    with suppress(zlib.error, UnicodeDecodeError):
        text = unpacker.decompress(packed, MAX_STRUCTURE_BYTES + 1)
        check_limit(len(text), MAX_STRUCTURE_BYTES, f"bytes in {key}")
        if unpacker.eof:
            return text.decode()
    raise FuzzyError(f"{key} is damaged. Leave it out of any averaging.")


def unpack(state: dict[str, Any], prefix: str) -> System:
    """The system that a state was built from. The entries of a version 1 state are migrated in place."""
    from torchfuzzy.formats import model_file

    key = prefix + "structure"
    text = _text(state[key].cpu().to(torch.uint8).numpy().tobytes(), key)
    system, _ = model_file.loads(text)
    return _from_version_1(system, state, prefix) if model_file.version(text) == 1 else system


def _from_version_1(system: System, state: dict[str, Any], prefix: str) -> System:
    """Version 1 holds points in place of their changes, calls the mask ``active``, and has no least gap."""
    outputs = output_bank(system)
    dtype = torch.get_default_dtype()
    for name, bank in (("input_terms", TermBank(system.inputs)), ("output_terms", outputs)):
        points = state.get(prefix + name)
        written = bank.decoder.start
        if points is not None and points.shape == written.shape:
            dtype = points.dtype
            stored = points.detach().cpu().double()
            has_moved = stored != written.float()
            state[prefix + name] = ((stored - written) * has_moved).to(points)
    if prefix + "active" in state:
        device = next((state[key].device for key in state if key.startswith(prefix) and "_terms" in key), None)
        state[prefix + "mask"] = state.pop(prefix + "active").to(device, dtype)
    change = state.get(prefix + "output_terms")
    gapless = replace(system, least_gap=0.0)
    if change is None or change.shape != outputs.decoder.start.shape:
        return system
    return system if torch.equal(outputs.values(change), output_bank(gapless).values(change)) else gapless
