"""Norms where their textbook formulas cancel."""

import torch

from torchfuzzy.functional.norms import S_NORMS


def test_the_hamacher_sum_of_1_and_nearly_1_is_1():
    nearly = 1 - torch.arange(1, 9, dtype=torch.float64) * 2**-53
    assert S_NORMS["hamacher_sum"].pair(torch.ones_like(nearly), nearly).eq(1).all()
