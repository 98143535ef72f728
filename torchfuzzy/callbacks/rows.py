"""Reading the training rows once more, without disturbing the trainer's own pass over them."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import torch
from pytorch_lightning.utilities import CombinedLoader
from torch.utils import data

from torchfuzzy.errors import FuzzyError


def _own_share(
    loader: data.DataLoader[Any], max_rows: int, max_batches: int | None, rank: int, ranks: int
) -> data.DataLoader[Any]:
    """This rank's share of the rows, each of them once, in one process and a fixed order."""
    sampler: Any = getattr(loader.batch_sampler, "sampler", loader.sampler)
    # Lightning wraps a user's sampler to spread it over the ranks. The rows are those of the inner one,
    # which has no public name.
    sampler = getattr(getattr(sampler, "dataset", None), "_sampler", sampler)
    settings: dict[str, Any] = {"collate_fn": loader.collate_fn, "generator": torch.Generator()}
    if loader.batch_size is None and loader.batch_sampler is not None:
        return data.DataLoader(loader.dataset, batch_sampler=copy.deepcopy(loader.batch_sampler), **settings)
    order = type(sampler).__iter__
    if order in (data.RandomSampler.__iter__, data.SequentialSampler.__iter__):
        rows = list(range(len(sampler.data_source)))
    elif order is data.DistributedSampler.__iter__:
        rows = list(range(len(sampler.dataset)))
    else:
        rows = list(copy.deepcopy(sampler, {id(loader.dataset): loader.dataset}))
        if all(isinstance(row, int) for row in rows):
            rows.sort()  # ranks may shuffle differently, and must split one list
        if isinstance(sampler, data.DistributedSampler):
            # It has made the split itself.
            max_rows = max(1, max_rows // ranks)
            rank = 0
            ranks = 1
    in_order = order is data.SequentialSampler.__iter__
    in_order |= order is data.DistributedSampler.__iter__ and not sampler.shuffle
    if in_order and max_batches is not None:
        rows = rows[: max_batches * (loader.batch_size or 1) * ranks]  # training never gets to the others
    if len(rows) > max_rows:
        drawn = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:max_rows]
        rows = [rows[index] for index in drawn.sort().values.tolist()]
    return data.DataLoader(loader.dataset, loader.batch_size, sampler=rows[rank::ranks], **settings)


def _restarted(source: Any) -> Iterable[Any]:
    """A stream or a list of batches, from its start."""
    stream: Any = source.dataset if isinstance(source, data.DataLoader) else source
    if isinstance(stream, Iterator) or iter(stream) is iter(stream):
        raise FuzzyError(
            "The training data can be read only once, and the callback needs a pass of its own. "
            "Give it data=<a DataLoader or a list of batches>."
        )
    if stream is source:
        return source
    return data.DataLoader(stream, source.batch_size, collate_fn=source.collate_fn, generator=torch.Generator())


def _is_indexed(source: Any) -> bool:
    return isinstance(source, data.DataLoader) and not isinstance(source.dataset, data.IterableDataset)


def _holds_loaders(source: Any) -> bool:
    """Whether ``source`` is a loader, or dicts and lists with loaders at the bottom."""
    if isinstance(source, Mapping | list | tuple):
        return bool(source) and all(map(_holds_loaders, source.values() if isinstance(source, Mapping) else source))
    return isinstance(source, data.DataLoader)


def batches(source: Any, max_rows: int, max_batches: int | None, rank: int, ranks: int) -> Iterable[Any]:
    """A fresh pass over ``source``: a loader, several that are combined as in Lightning, or a list of batches.

    ``max_batches`` is the length of the trainer's epoch, if it has one.
    """
    if isinstance(source, Mapping) or _holds_loaders(source):
        source = CombinedLoader(source, "max_size_cycle")
    if not hasattr(source, "flattened"):  # each Lightning package has its own CombinedLoader
        return islice(_restarted(source), max_batches)
    combined = type(source)(source.iterables, source._mode)  # the mode has no public getter
    combined.flattened = [
        _own_share(each, max_rows, max_batches, rank, ranks) if _is_indexed(each) else _restarted(each)
        for each in source.flattened
    ]
    return islice((batch for batch, *_ in combined), None if any(map(_is_indexed, source.flattened)) else max_batches)
