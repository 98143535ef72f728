"""Merging similar rules, and near-identical terms, in place."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.edit.editing import Loss, all_or_nothing, row_chunks, within
from torchfuzzy.learn.edit.merger import Merger, RuleMerge, TermMerge
from torchfuzzy.learn.edit.pruning import support
from torchfuzzy.learn.ranks import gathered, total
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity.measures import METHODS


@dataclass
class MergeReport:
    """What :func:`merge` did, how many merges it took back, and the loss before and after."""

    loss_before: float
    loss: float
    rules: list[RuleMerge] = field(default_factory=list)
    terms: list[TermMerge] = field(default_factory=list)
    undone: int = 0

    @property
    def cost(self) -> float:
        """The rise in the loss."""
        return self.loss - self.loss_before

    def __str__(self) -> str:
        rules, terms = (sum(len(each.absorbed) for each in merges) for merges in (self.rules, self.terms))
        return (
            f"Merged away {rules} rules and {terms} terms, and took back {self.undone} merges. "
            f"The loss went from {self.loss_before:.4g} to {self.loss:.4g}."
        )


def _prediction_change(model: Mamdani, x: Tensor, distributed: bool) -> Loss:
    """1 plus the root mean square by which the predictions have moved, in their standard deviations."""
    rows = torch.cat(list(row_chunks(model, x)))
    predicted = model(rows).cpu()  # Some devices have no float64.
    known = predicted.isfinite()
    before = predicted.double().where(known, 0.0)
    # In units of the largest prediction, squares neither overflow nor vanish.
    largest = torch.cat([before.abs(), torch.zeros(1, before.shape[1])]).amax(0)
    unit = torch.stack(gathered(largest, distributed)).amax(0).to(before)
    unit = unit.where(unit > 0, 1.0)
    count = total(known.sum(0), distributed).clamp_min(1)
    deviations = (before / unit - total((before / unit).sum(0), distributed) / count) * known
    rounding = count * (100 * torch.finfo(predicted.dtype).eps) ** 2
    spread = total(deviations.square().sum(0), distributed) + rounding

    def loss() -> float:
        moved = total(((model(rows).cpu() - before) / unit).where(known, 0.0).square().sum(0), distributed)
        return 1 + float((moved / spread).mean().sqrt())

    return loss


def _try_merges[T: (RuleMerge, TermMerge)](
    model: Mamdani,
    loss: Loss,
    report: MergeReport,
    tolerance: float,
    trials: int,
    found: list[T],
    apply: Callable[[list[T]], None],
) -> list[T]:
    """Apply the merges all at once, and then in halves. Returns those that kept the loss within ``tolerance``."""
    accepted: list[T] = []
    waiting = deque([sorted(found, key=lambda each: -each.similarity)] if found else [])
    for _ in range(trials):
        if not waiting:
            break
        batch = waiting.popleft()
        undo = model.bookmark()
        apply(batch)
        value = loss()
        if within(value, report.loss_before, tolerance):
            report.loss = value
            accepted += batch
            continue
        undo()
        if len(batch) > 1:
            waiting.extendleft([batch[len(batch) // 2 :], batch[: len(batch) // 2]])
        else:
            report.undone += 1
    report.undone += sum(map(len, waiting))
    return accepted


def check_similarity(method: str, threshold: float, term_threshold: float | None) -> None:
    """Refuse an unknown measure, or a threshold that is no similarity."""
    check_choice("similarity method", method, METHODS)
    if not (0 <= threshold <= 1 and 0 <= (term_threshold or 0) <= 1):
        raise FuzzyError("A threshold of similarity must be between 0 and 1.")


@torch.no_grad()
def merge(
    model: Mamdani,
    x: Tensor,
    threshold: float = 0.5,
    *,
    method: str = "geometric_mean",
    term_threshold: float | None = 0.95,
    agreement: float = 0.1,
    loss: Loss | None = None,
    tolerance: float = 0.05,
    trials: int = 64,
    distributed: bool = False,
) -> MergeReport:
    """Merge similar rules that agree, and near-identical terms, in place. An optimiser may go on running.

    The best supported rule of a group stays and the others are masked. Its own terms and values move to the
    group's mean, weighted by support, and it takes over the group's weight. ``or`` and ``otherwise`` rules stay.

    In an additive model, a group names the same inputs and has effects on the same outputs or class. The rule that
    stays keeps its conditions, and gets the sum of the effects. Starts stay, and so do the terms of such rules
    and of runs.

    Args:
        model: Any model.
        x: Its inputs, which give the support.
        threshold: The similarity above which rules merge.
        method: The measure; see :func:`~torchfuzzy.similarity.rule_similarity`.
        term_threshold: The similarity above which two terms of a variable merge, or ``None`` to keep all.
        agreement: How far two values such as ``about 14.2`` may differ, as a share of the output's range.
            Named conclusions must be the same.
        loss: Scores the model. Merges that raise it by more than a share ``tolerance`` in all are undone. Without
            it, predictions on ``x`` may move by ``tolerance`` of their standard deviation.
        tolerance: See ``loss``.
        trials: The most times that the loss is worked out for each of terms and rules. Merges are tried all at
            once, and then in halves, the most similar first.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    check_similarity(method, threshold, term_threshold)
    merger = Merger(model, support(model, x, distributed=distributed))
    score = loss or _prediction_change(model, x, distributed)
    before = score()
    report = MergeReport(loss_before=before, loss=before)
    attempt = partial(_try_merges, model, score, report, tolerance, trials)
    with all_or_nothing(model):
        if term_threshold is not None and model.runtime.system.integrates:
            report.terms += attempt(merger.similar_terms(*merger.sides[1], term_threshold), merger.merge_terms)
        report.rules += attempt(merger.similar_rules(threshold, method, agreement), merger.merge_rules)
        if term_threshold is not None:
            report.terms += attempt(merger.similar_terms(*merger.sides[0], term_threshold), merger.merge_terms)
    return report
