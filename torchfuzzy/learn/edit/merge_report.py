"""What merging did, and what it cost."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RuleMerge:
    """Rules that became one, by their places in ``model.all_rules``, and the least similarity to the one kept."""

    kept: int
    absorbed: tuple[int, ...]
    similarity: float

    def __str__(self) -> str:
        return f"rule {' and '.join(map(str, self.absorbed))} into {self.kept}"


@dataclass(frozen=True)
class TermMerge:
    """Terms of a variable that became one, by the names they had, and the least similarity to the one kept."""

    variable: str
    kept: str
    absorbed: tuple[str, ...]
    similarity: float


@dataclass(frozen=True)
class MergeRound:
    """Merges that were accepted together, and the rise in the loss from them and their refit."""

    merges: tuple[RuleMerge | TermMerge, ...]
    cost: float

    def __str__(self) -> str:
        rules = [str(merge) for merge in self.merges if isinstance(merge, RuleMerge)]
        terms = Counter(merge.variable for merge in self.merges if isinstance(merge, TermMerge) for _ in merge.absorbed)
        parts = rules + [f"{_counted(count, 'term')} of {variable}" for variable, count in terms.items()]
        return f"Loss {self.cost:+.3g}: {', '.join(parts)}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


@dataclass
class MergeReport:
    """What :func:`merge` did. It prints as a summary, and a line for each round.

    Attributes:
        loss_before: The loss before the first merge.
        loss: The loss after the last.
        rounds: The merges that were kept, in order, with their costs.
        undone: How many merges were tried and stayed undone.
    """

    loss_before: float
    loss: float
    rounds: list[MergeRound] = field(default_factory=list)
    undone: int = 0

    @property
    def rules(self) -> list[RuleMerge]:
        """The merges of rules, in order. A rule that one keeps may be absorbed by a later one."""
        return [merge for each in self.rounds for merge in each.merges if isinstance(merge, RuleMerge)]

    @property
    def terms(self) -> list[TermMerge]:
        """The merges of terms, in order."""
        return [merge for each in self.rounds for merge in each.merges if isinstance(merge, TermMerge)]

    @property
    def cost(self) -> float:
        """The rise in the loss."""
        return self.loss - self.loss_before

    @property
    def summary(self) -> str:
        """The counts and the cost, on one line."""
        rules = _counted(sum(len(merge.absorbed) for merge in self.rules), "rule")
        terms = _counted(sum(len(merge.absorbed) for merge in self.terms), "term")
        share = f" ({self.cost / abs(self.loss_before):+.1%})" if self.loss_before else ""
        undone = f", and took back {_counted(self.undone, 'merge')}" if self.undone else ""
        cost = f"The loss went from {self.loss_before:.4g} to {self.loss:.4g}{share}."
        return f"Merged away {rules} and {terms}{undone}. {cost}"

    def __str__(self) -> str:
        return "\n  ".join([self.summary, *map(str, self.rounds)])
