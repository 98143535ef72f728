"""Merging similar rules, and near-identical terms, in place."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.analysis.support import complete_rows
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.checks import check_tensors, target_columns
from torchfuzzy.learn.conclusions import fit_conclusions
from torchfuzzy.learn.edit.editing import Loss, all_or_nothing, within
from torchfuzzy.learn.edit.merge_candidates import similar_pairs, similar_terms, twins
from torchfuzzy.learn.edit.merge_losses import prediction_change, squared_error
from torchfuzzy.learn.edit.merge_report import MergeReport, MergeRound, RuleMerge, TermMerge
from torchfuzzy.learn.edit.merger import Merger
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity.measures import METHODS

_RIDGE = 1e-4
"""Holds a conclusion that few rows speak for near its value, so that the refit does not fit noise."""


class _Rounds:
    """Tries merges, and keeps those that leave the loss within ``tolerance`` of where it began."""

    def __init__(self, merger: Merger, loss: Loss, tolerance: float, trials: int) -> None:
        self.merger = merger
        self.loss = loss
        self.tolerance = tolerance
        self.trials = trials
        before = loss()
        self.report = MergeReport(loss_before=before, loss=before)

    def _accepts[T: (RuleMerge, TermMerge)](self, merges: list[T], apply: Callable[[list[T]], None]) -> bool:
        undo = self.merger.model.bookmark()
        apply(merges)
        value = self.loss()
        if not within(value, self.report.loss_before, self.tolerance):
            undo()
            return False
        self.report.rounds.append(MergeRound(tuple(merges), value - self.report.loss))
        self.report.loss = value
        self.merger.measure()
        return True

    def try_groups[T: (RuleMerge, TermMerge)](self, found: list[T], apply: Callable[[list[T]], None]) -> None:
        """Try groups that have nothing in common: all at once, and then in halves."""
        waiting = deque([found] if found else [])
        for _ in range(self.trials):
            if not waiting:
                break
            merges = waiting.popleft()
            if self._accepts(merges, apply):
                continue
            if len(merges) > 1:
                waiting.extendleft([merges[len(merges) // 2 :], merges[: len(merges) // 2]])
            else:
                self.report.undone += 1
        self.report.undone += sum(map(len, waiting))

    def try_pairs(
        self, find: Callable[[], list[RuleMerge]], apply: Callable[[list[RuleMerge]], None], min_rules: int
    ) -> None:
        """Merge away up to a quarter of the rules in a round. After a round that fails, try half as many."""
        refused: set[tuple[int, tuple[int, ...]]] = set()
        undone: set[int] = set()  # the rules that a failed round would have absorbed
        pairs = None
        size = len(self.merger.shares)
        for _ in range(self.trials):
            rules = sum(not rule.is_start for rule in self.merger.active_rules().values())
            size = min(size, max(1, rules // 4), rules - min_rules)
            if size < 1:
                break
            pairs = find() if pairs is None else pairs
            merges = _apart([pair for pair in pairs if (pair.kept, pair.absorbed) not in refused], size)
            if not merges:
                break
            if self._accepts(merges, apply):
                pairs = None
                continue
            undone.update(pair.absorbed[0] for pair in merges)
            size = max(1, len(merges) // 2)
            if len(merges) == 1:
                refused.add((merges[0].kept, merges[0].absorbed))
        self.report.undone += len(undone & self.merger.shares.keys())


def _apart(pairs: Sequence[RuleMerge], most: int) -> list[RuleMerge]:
    """The first pairs that share no rule."""
    taken: set[int] = set()
    found = []
    for pair in pairs:
        if taken.isdisjoint([pair.kept, *pair.absorbed]):
            taken.update([pair.kept, *pair.absorbed])
            found.append(pair)
    return found[:most]


def _refit(model: Mamdani, x: Tensor, y: Tensor, distributed: bool) -> None:
    """Solve for the conclusions. An effect of 0 stays 0, so that no rule gets longer."""
    free = None
    if model.runtime.system.is_additive:
        free = model.runtime.outputs.values(model.vectors.outputs) != 0
    fit_conclusions(model, x, y, ridge=_RIDGE, free=free, distributed=distributed)


def _complete(model: Mamdani, x: Tensor, y: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The rows that have no gap the model cannot fill, on its device, and their targets."""
    check_tensors(x=x)
    x = x.reshape(-1, x.shape[-1])
    is_complete = complete_rows(model, x)
    if y is None:
        return x[is_complete].to(model.device), None
    if not isinstance(y, Tensor) or y.numel() != len(x) * model.out_features:
        raise FuzzyError(
            f"y must be a tensor of {len(x)} rows × {model.out_features} outputs. "
            "For class labels, leave y out and give loss."
        )
    return x[is_complete].to(model.device), target_columns(y, len(x), model.out_features).cpu()[is_complete.cpu()]


def check_settings(method: str, threshold: float, term_threshold: float | None, min_rules: int | None) -> None:
    """Refuse an unknown measure, a threshold that is no similarity, or a limit that leaves no rule."""
    check_choice("similarity method", method, ("firing", *METHODS))
    if isinstance(threshold, Tensor) and threshold.dim():
        raise FuzzyError("The third argument is the threshold of similarity. Give the targets by name, as y=y.")
    if not (0 <= threshold <= 1 and 0 <= (term_threshold or 0) <= 1):
        raise FuzzyError("A threshold of similarity must be between 0 and 1.")
    if min_rules is not None and min_rules < 1:
        raise FuzzyError(f"min_rules must be at least 1, not {min_rules}.")


@torch.no_grad()
def merge(
    model: Mamdani,
    x: Tensor,
    threshold: float = 0.5,
    *,
    y: Tensor | None = None,
    method: str = "firing",
    term_threshold: float | None = 0.95,
    agreement: float | None = None,
    loss: Loss | None = None,
    tolerance: float = 0.05,
    min_rules: int = 1,
    refit: bool = True,
    trials: int = 32,
    distributed: bool = False,
) -> MergeReport:
    """Merge similar rules and near-identical terms, in place, as far as the loss allows. An optimiser may run on.

    Rules with the same conditions merge first. Similar pairs follow in rounds, the likely cheapest first. The better
    supported rule of a pair stays, and the other is masked. Its own terms move to the pair's mean, and it takes over
    the pair's weight, or the sum of their effects. Then all the conclusions are refitted by least squares, where the
    outputs are linear in them. A round that costs too much is undone, and a smaller one is tried.

    Named conclusions must be the same. Starts, ``or`` and ``otherwise`` rules stay, and so do the terms of effects
    and of runs.

    Args:
        model: Any model.
        x: Its inputs.
        threshold: The similarity above which two rules may merge.
        y: The targets of the refit, ``(rows, outputs)``. By default the model's own results from before.
        method: ``"firing"`` is the cosine between two rules' firing on ``x``. The measures of
            :func:`~torchfuzzy.similarity.rule_similarity` compare their terms.
        term_threshold: The similarity above which two terms of a variable merge, or ``None`` to keep all.
        agreement: How far two values such as ``about 14.2`` may differ, as a share of the output's range.
            By default the loss alone decides.
        loss: Scores the model. By default the mean squared error from ``y``.
        tolerance: The share by which all the merges may raise the loss. With neither ``loss`` nor ``y``, the share
            of their standard deviation by which the results on ``x`` may move.
        min_rules: The fewest rules to leave, starts aside. Only rules with the same conditions merge beyond it.
        refit: Whether to refit. If not, the conclusions of rules that do not merge stay as they are.
        trials: The most rounds to try, for each of equal rules, similar rules and terms. Each works out the loss once.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    check_settings(method, threshold, term_threshold, min_rules)
    model.runtime.system.check_unchained("Merging")
    x, y = _complete(model, x, y)
    merger = Merger(model, x, distributed)
    if loss is None:
        loss = prediction_change(model, x, distributed) if y is None else squared_error(model, x, y, distributed)
    targets = model(x) if y is None else y
    rounds = _Rounds(merger, loss, tolerance, trials)

    def merge_pairs(pairs: list[RuleMerge]) -> None:
        merger.merge_rules(pairs)
        merger.keep_support(pairs)
        if refit:
            _refit(model, x, targets, distributed)

    with all_or_nothing(model):
        if term_threshold is not None and model.runtime.system.integrates:
            rounds.try_groups(similar_terms(merger, *merger.sides[1], term_threshold), merger.merge_terms)
        if threshold < 1:
            rounds.try_groups(twins(merger, agreement), merger.merge_rules)
        rounds.try_pairs(partial(similar_pairs, merger, threshold, method, agreement), merge_pairs, min_rules)
        if term_threshold is not None:
            rounds.try_groups(similar_terms(merger, *merger.sides[0], term_threshold), merger.merge_terms)
    return rounds.report
