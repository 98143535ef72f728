"""Finding the rules and terms that could merge, and merging them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.bank import Key, TermBank, family
from torchfuzzy.inference.parameters.vectors import Parameters, is_active
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity.measures import Comparison, premise_of
from torchfuzzy.spec import Condition, Rule

type Sides = tuple[tuple[TermBank, Tensor | None], ...]


@dataclass(frozen=True)
class RuleMerge:
    """Rules that became one, by their places in ``model.all_rules``, and the least similarity to the one kept."""

    kept: int
    absorbed: tuple[int, ...]
    similarity: float


@dataclass(frozen=True)
class TermMerge:
    """Terms of a variable that became one, by the names they had, and the least similarity to the one kept."""

    variable: str
    kept: str
    absorbed: tuple[str, ...]
    similarity: float


def _groups(similarity: Tensor, threshold: float, shares: Sequence[float]) -> Iterator[tuple[list[int], float]]:
    """Each item, best supported first, with the items left that are similar to it."""
    taken: set[int] = set()
    close = similarity > threshold
    for leader in sorted((close.sum(1) > 1).nonzero()[:, 0].tolist(), key=lambda item: -shares[item]):
        group = [item for item in close[leader].nonzero()[:, 0].tolist() if item not in taken and item != leader]
        if group and leader not in taken:
            taken.update([leader, *group])
            yield [leader, *group], float(similarity[leader, group].min())


def _key(condition: Condition) -> Key:
    return condition.variable, condition.term


def _are_equal(patterns: Sequence[Hashable]) -> Tensor:
    """Which pairs are the same, ``(patterns, patterns)``."""
    kinds = {pattern: kind for kind, pattern in enumerate(dict.fromkeys(patterns))}
    kind = torch.tensor([kinds[pattern] for pattern in patterns])
    return kind[:, None] == kind


def _is_effect(rule: Rule) -> bool:
    return any(conclusion.relation for conclusion in rule.conclusions)


def _effect_kind(rule: Rule) -> Hashable:
    """What two effects must share to add up: their inputs and outputs, and for odds their class."""
    inputs = frozenset(condition.variable for condition in rule.conditions)
    return inputs, frozenset((c.variable, c.term if c.relation == "odds" else "") for c in rule.conclusions)


class Merger:
    """Finds and applies the merges of one model. Terms go by their names in ``model.runtime.system``."""

    def __init__(self, model: Mamdani, shares: Tensor) -> None:
        self.model = model
        self.like = torch.empty(0, dtype=model.dtype, device=model.device)
        places = model.active.nonzero()[:, 0].tolist()
        self.shares = defaultdict(float, zip(places, (shares + 1e-12).tolist(), strict=True))
        # A run leans on terms that it does not name, and a partition must stay one, so these keep their terms.
        rules = model.runtime.system.rules
        self.kept_whole = {c.variable for rule in rules for c in rule.conditions if c.relation or _is_effect(rule)}

    def _sides(self, vectors: Parameters) -> Sides:
        return (self.model.runtime.inputs, vectors.inputs), (self.model.runtime.outputs, vectors.outputs)

    @property
    def sides(self) -> Sides:
        """The banks of the inputs and of the outputs, each with its vector as it is now."""
        return self._sides(self.model.vectors)

    def _active(self) -> dict[int, Rule]:
        rules = self.model.runtime.system.rules
        return {i: rules[i] for i in self.model.active.nonzero()[:, 0].tolist()}

    def _uses(self, rules: dict[int, Rule]) -> dict[Key, float]:
        """Each term in use, with the support of the rules that use it."""
        uses: dict[Key, float] = {}
        for index, rule in rules.items():
            for key in map(_key, rule.conditions + rule.conclusions):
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

    def _same_conclusions(self, rules: Sequence[Rule], agreement: float) -> Tensor:
        """Which pairs conclude the same named terms, and close values with the same one the largest."""
        bank, raw = self.sides[1]
        values = bank.values(raw)
        patterns = [frozenset(c.variable if bank.is_free(_key(c)) else c for c in rule.conclusions) for rule in rules]
        agree = _are_equal(patterns)
        middles = torch.zeros(len(bank.variables), len(rules), dtype=torch.float64)
        for row, variable in zip(middles, bank.variables.values(), strict=True):
            keys = {i: _key(c) for i, rule in enumerate(rules) for c in rule.conclusions if c.variable == variable.name}
            if variable.is_categorical:
                continue
            row[list(keys)] = values[bank.middles(list(keys.values()))].mean(0)
            low, high = inner_range(variable) if variable.clamp else (float(row.min()), float(row.max()))
            agree &= (row[:, None] - row).abs() <= agreement * (high - low)
        if not any(variable.clamp or variable.is_categorical for variable in bank.variables.values()):
            agree &= middles.argmax(0)[:, None] == middles.argmax(0)
        return agree

    def similar_rules(self, threshold: float, method: str, agreement: float) -> list[RuleMerge]:
        rules = self._active()
        uses = Counter(_key(c) for rule in self.model.runtime.system.rules for c in rule.conclusions)
        effects = {index: rule for index, rule in rules.items() if self._can_add(rule, uses)}
        others = {index: rule for index, rule in rules.items() if not _is_effect(rule)}
        return self._alike(effects, threshold, method, None) + self._alike(others, threshold, method, agreement)

    @staticmethod
    def _can_add(rule: Rule, uses: Counter[Key]) -> bool:
        """Whether the rule has effects that can change one by one, and without changing another rule's."""
        effects = rule.conclusions
        if any(effect.relation == "odds" for effect in effects):
            return len(effects) == 1
        are_own = all(effect.relation and uses[_key(effect)] == 1 for effect in effects)
        return are_own and len({effect.variable for effect in effects}) == len(effects) and rule.weight > 0

    def _alike(self, rules: dict[int, Rule], threshold: float, method: str, agreement: float | None) -> list[RuleMerge]:
        """The groups among ``rules``. Without an ``agreement`` they are effects, which add up whatever their size."""
        premises = {index: premise for index, rule in rules.items() if (premise := premise_of(rule))}
        if len(premises) < 2:
            return []
        places = list(premises)
        similarity = Comparison(*self.sides[0], list(premises.values()), self.like).matrix(method).cpu()
        if agreement is None:
            similarity = similarity * _are_equal([_effect_kind(rules[place]) for place in places])
        else:
            similarity = similarity * self._same_conclusions([rules[place] for place in places], agreement)
        return [
            RuleMerge(places[group[0]], tuple(places[item] for item in group[1:]), least)
            for group, least in _groups(similarity, threshold, [self.shares[place] for place in places])
        ]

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
        by_output = [{c.variable: bank.places(_key(c))[0] for c in rule.conclusions} for rule, _ in group]
        places = torch.tensor([[own[c.variable] for own in by_output] for c in kept.conclusions])  # (outputs, rules)
        values = bank.values(raw)[places]
        shares = values.new_tensor([weight / own_weight for _, weight in group])
        adds = torch.tensor([c.relation == "add" for c in kept.conclusions])
        bank.write(raw, places[:, 0], torch.where(adds, values @ shares, values.pow(shares).prod(1)))
        return kept

    def merge_rules(self, merges: Sequence[RuleMerge]) -> None:
        model = self.model
        rules = list(model.runtime.system.rules)
        weights = [r.weight for r in rules] if model.rule_weights is None else model.runtime.weights(model.rule_weights)
        vectors = model.vectors.detached()
        absorbed = torch.tensor([i for each in merges for i in each.absorbed])
        model.active = is_active(model.mask).cpu().index_fill(0, absorbed, False)  # Idle rules stay free to learn.
        counts = Counter(_key(c) for rule in self._active().values() for c in rule.conditions + rule.conclusions)
        term_groups = []
        for each in merges:
            group = (each.kept, *each.absorbed)
            growth = 1.0 if model.rule_weights is None else float(model.rule_weights[each.kept].exp())
            if _is_effect(rules[each.kept]):
                rules[each.kept] = self._add_effects([(rules[i], weights[i]) for i in group], growth, vectors.outputs)
                continue
            parts = [{c.variable: c for c in rules[i].conditions + rules[i].conclusions} for i in group]
            for name, kept in parts[0].items():
                named = [(part[name], self.shares[i]) for part, i in zip(parts, group, strict=True) if name in part]
                if counts[_key(kept)] == 1 and name not in self.kept_whole:
                    term_groups.append([(_key(c), share) for c, share in named if replace(c, term=kept.term) == kept])
            weight = model.runtime.system.joint_weight([weights[i] for i in group])
            rules[each.kept] = replace(rules[each.kept], weight=model.runtime.system.joint_weight([weight / growth]))
        model.assign(vectors)
        self._average_terms(term_groups, list(counts))
        model.rewire(rules)

    def similar_terms(self, bank: TermBank, raw: Tensor | None, threshold: float) -> list[TermMerge]:
        uses = self._uses(self._active())
        by_variable: dict[str, list[str]] = {}
        for variable, term in (key for key in uses if key[0] in bank.variables and key[0] not in self.kept_whole):
            by_variable.setdefault(variable, []).append(term)
        found = []
        for variable, terms in by_variable.items():
            premises = [{variable: Condition(variable, term)} for term in terms]
            similarity = Comparison(bank, raw, premises, self.like).matrix("min").cpu()
            for group, least in _groups(similarity, threshold, [uses[variable, term] for term in terms]):
                found.append(TermMerge(variable, terms[group[0]], tuple(terms[item] for item in group[1:]), least))
        return found

    def merge_terms(self, merges: Sequence[TermMerge]) -> None:
        uses = self._uses(self._active())
        replacements = {(each.variable, term): each.kept for each in merges for term in each.absorbed}
        groups = [[(each.variable, term) for term in (each.kept, *each.absorbed)] for each in merges]
        self._average_terms(
            [[(key, uses[key]) for key in keys] for keys in groups], [key for key in uses if key not in replacements]
        )

        def replace_term(c: Condition) -> Condition:
            return replace(c, term=replacements[_key(c)]) if _key(c) in replacements else c

        self.model.rewire([rule.map(replace_term) for rule in self.model.runtime.system.rules])
