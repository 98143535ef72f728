"""Making one rule of several, and one term of several."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.bank import Key, TermBank, family
from torchfuzzy.inference.parameters.vectors import Parameters, is_active
from torchfuzzy.learn.edit.merge_report import RuleMerge, TermMerge
from torchfuzzy.learn.edit.pruning import support
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Condition, Rule

type Sides = tuple[tuple[TermBank, Tensor | None], ...]

_MOST_RESCALING = 100.0
"""The largest factor by which a weight changes to keep a rule's support."""


def key_of(condition: Condition) -> Key:
    """The term that a condition or a conclusion names."""
    return condition.variable, condition.term


def is_effect(rule: Rule) -> bool:
    """Whether the rule adds to an output or multiplies it, or gives its start."""
    return any(conclusion.relation for conclusion in rule.conclusions)


class Merger:
    """Applies the merges of one model, on the rows ``x``. Terms go by their names in ``model.runtime.system``.

    Attributes:
        shares: Each active rule's support, by its place, as :meth:`measure` last found it.
        kept_whole: The variables whose terms stay as they are.
    """

    def __init__(self, model: Mamdani, x: Tensor, distributed: bool) -> None:
        self.model = model
        self.x = x
        self.distributed = distributed
        self.measure()
        # A run leans on terms that it does not name, and a partition must stay one, so these keep their terms.
        rules = model.runtime.system.rules
        self.kept_whole = {c.variable for rule in rules for c in rule.conditions if c.relation or is_effect(rule)}

    def _supports(self) -> dict[int, float]:
        shares = support(self.model, self.x, distributed=self.distributed) + 1e-12
        return dict(zip(self.model.active.nonzero()[:, 0].tolist(), shares.tolist(), strict=True))

    def measure(self) -> None:
        """Bring :attr:`shares` up to date, after merges that are kept."""
        self.shares = self._supports()

    def _sides(self, vectors: Parameters) -> Sides:
        return (self.model.runtime.inputs, vectors.inputs), (self.model.runtime.outputs, vectors.outputs)

    @property
    def sides(self) -> Sides:
        """The banks of the inputs and of the outputs, each with its vector as it is now."""
        return self._sides(self.model.vectors)

    def active_rules(self) -> dict[int, Rule]:
        """The active rules, by their places."""
        rules = self.model.runtime.system.rules
        return {i: rules[i] for i in self.model.active.nonzero()[:, 0].tolist()}

    def term_supports(self) -> dict[Key, float]:
        """Each term in use, with the support of the rules that use it."""
        uses: dict[Key, float] = {}
        for index, rule in self.active_rules().items():
            for key in map(key_of, rule.conditions + rule.conclusions):
                uses[key] = uses.get(key, 0.0) + self.shares[index]
        return uses

    def _average_terms(self, term_groups: Sequence[list[tuple[Key, float]]], still_used: Sequence[Key]) -> None:
        """Move the first term of each group to the weighted mean, where no term ``still_used`` would move too."""
        vectors = self.model.vectors.detached()
        for bank, raw in self._sides(vectors):
            own = [term_group for term_group in term_groups if term_group[0][0][0] in bank.variables]
            if raw is None or not own:
                continue
            users = Counter(p for key in still_used if key[0] in bank.variables for p in set(bank.entries(key)))
            values = bank.values(raw).tolist()
            moved = {}
            for term_group in own:
                entries = bank.entries(term_group[0][0])
                kind = family(bank.term(term_group[0][0]))
                alike = [(bank.entries(key), share) for key, share in term_group if family(bank.term(key)) == kind]
                alike = [(places, share) for places, share in alike if len(places) == len(entries)]
                if all(users[place] == 1 or place >= len(raw) for place in entries):
                    for slot, place in enumerate(entries):
                        mean = sum(values[places[slot]] * share for places, share in alike)
                        moved[place] = mean / sum(share for _, share in alike)
            if moved:
                bank.write(raw, torch.tensor(list(moved)), torch.tensor(list(moved.values()), dtype=torch.float64))
        self.model.assign(vectors)

    def _add_effects(self, group: Sequence[tuple[Rule, float]], growth: float, raw: Tensor | None) -> Rule:
        """The first of these rules, with the effects of all. Each comes with its weight as training has left it.

        ``growth`` is the factor by which training has changed the first one's weight. The sums go into ``raw``.
        """
        kept, own_weight = group[0]
        effect = kept.conclusions[0]
        if effect.relation == "odds":
            log_odds = sum(-weight if rule.conclusions[0].negated else weight for rule, weight in group)
            return replace(kept, conclusions=(replace(effect, negated=log_odds < 0),), weight=abs(log_odds) / growth)
        assert raw is not None
        bank = self.model.runtime.outputs
        by_output = [{c.variable: bank.places(key_of(c))[0] for c in rule.conclusions} for rule, _ in group]
        places = torch.tensor([[own[c.variable] for own in by_output] for c in kept.conclusions])  # (outputs, rules)
        values = bank.values(raw)[places]
        shares = values.new_tensor([weight / own_weight for _, weight in group])
        adds = torch.tensor([c.relation == "add" for c in kept.conclusions])
        bank.write(raw, places[:, 0], torch.where(adds, values @ shares, values.pow(shares).prod(1)))
        return kept

    def merge_rules(self, merges: Sequence[RuleMerge]) -> None:
        """Mask the absorbed rules. The kept one gets the mean of the terms and the joint weight, or the effects."""
        model = self.model
        rules = list(model.runtime.system.rules)
        weights = [r.weight for r in rules] if model.rule_weights is None else model.runtime.weights(model.rule_weights)
        vectors = model.vectors.detached()
        absorbed = torch.tensor([i for each in merges for i in each.absorbed])
        model.active = is_active(model.mask).cpu().index_fill(0, absorbed, False)  # Idle rules stay free to learn.
        counts = Counter(key_of(c) for rule in self.active_rules().values() for c in rule.conditions + rule.conclusions)
        term_groups = []
        for each in merges:
            group = (each.kept, *each.absorbed)
            growth = 1.0 if model.rule_weights is None else float(model.rule_weights[each.kept].exp())
            if is_effect(rules[each.kept]):
                rules[each.kept] = self._add_effects([(rules[i], weights[i]) for i in group], growth, vectors.outputs)
                continue
            parts = [{c.variable: c for c in rules[i].conditions + rules[i].conclusions} for i in group]
            for name, kept in parts[0].items():
                named = [(part[name], self.shares[i]) for part, i in zip(parts, group, strict=True) if name in part]
                if counts[key_of(kept)] == 1 and name not in self.kept_whole:
                    term_groups.append([(key_of(c), share) for c, share in named if replace(c, term=kept.term) == kept])
            weight = model.runtime.system.joint_weight([weights[i] for i in group])
            rules[each.kept] = replace(rules[each.kept], weight=model.runtime.system.joint_weight([weight / growth]))
        model.assign(vectors)
        self._average_terms(term_groups, list(counts))
        model.rewire(rules)

    def keep_support(self, merges: Sequence[RuleMerge]) -> None:
        """Under the centre average, scale each merged rule's weight by ``its group's support / its own``.

        One term cannot cover two that lie apart, so with the sum of their weights it would lose rows to its neighbours.
        """
        system = self.model.runtime.system
        if any(system.method(output).defuzzifier != "center_average" for output in system.outputs):
            return
        now = self._supports()
        rules = list(system.rules)
        for each in merges:
            factor = sum(self.shares[place] for place in (each.kept, *each.absorbed)) / now[each.kept]
            weight = rules[each.kept].weight * min(max(factor, 1 / _MOST_RESCALING), _MOST_RESCALING)
            rules[each.kept] = replace(rules[each.kept], weight=float(f"{weight:.3g}"))  # short enough to print
        self.model.rewire(rules)

    def merge_terms(self, merges: Sequence[TermMerge]) -> None:
        """Move each kept term to its group's mean, and make every rule name it in place of the others."""
        uses = self.term_supports()
        replacements = {(each.variable, term): each.kept for each in merges for term in each.absorbed}
        groups = [[(each.variable, term) for term in (each.kept, *each.absorbed)] for each in merges]
        self._average_terms(
            [[(key, uses[key]) for key in keys] for keys in groups], [key for key in uses if key not in replacements]
        )

        def replace_term(c: Condition) -> Condition:
            return replace(c, term=replacements[key_of(c)]) if key_of(c) in replacements else c

        self.model.rewire([rule.map(replace_term) for rule in self.model.runtime.system.rules])
