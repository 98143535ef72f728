"""The size of a chunk on each device."""

from types import SimpleNamespace

import pytest
import torch

from torchfuzzy.inference.chunks import CHUNK_BYTES, chunk_scale


@pytest.mark.parametrize(("card_gb", "chunk_mb"), [(2, 16), (8, 16), (24, 48), (80, 160), (192, 256)])
def test_a_larger_card_gets_larger_chunks(card_gb, chunk_mb, monkeypatch):
    card = SimpleNamespace(total_memory=card_gb * 2**30)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    uncached = chunk_scale.__wrapped__
    assert uncached(torch.device("cuda", 0)) * CHUNK_BYTES == chunk_mb * 2**20
