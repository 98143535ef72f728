"""Finding the rules and terms that could merge, and the order in which to try them."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence

import torch
from torch import Tensor

from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.bank import Key, TermBank
from torchfuzzy.learn.edit.editing import row_chunks
from torchfuzzy.learn.edit.merge_report import RuleMerge, TermMerge
from torchfuzzy.learn.edit.merger import Merger, is_effect, key_of
from torchfuzzy.learn.ranks import total
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity.measures import Comparison, premise_of
from torchfuzzy.spec import Condition, Rule


def _groups(similarity: Tensor, threshold: float, shares: Sequence[float]) -> Iterator[tuple[list[int], float]]:
    """Each item, best supported first, with the items left that are similar to it."""
    taken: set[int] = set()
    close = similarity > threshold
    for leader in sorted((close.sum(1) > 1).nonzero()[:, 0].tolist(), key=lambda item: -shares[item]):
        group = [item for item in close[leader].nonzero()[:, 0].tolist() if item not in taken and item != leader]
        if group and leader not in taken:
            taken.update([leader, *group])
            yield [leader, *group], float(similarity[leader, group].min())


def _are_equal(patterns: Sequence[Hashable]) -> Tensor:
    """Which pairs are the same, ``(patterns, patterns)``."""
    kinds = {pattern: kind for kind, pattern in enumerate(dict.fromkeys(patterns))}
    kind = torch.tensor([kinds[pattern] for pattern in patterns])
    return kind[:, None] == kind


def _like(model: Mamdani) -> Tensor:
    return torch.empty(0, dtype=model.dtype, device=model.device)


def _can_add(rule: Rule, uses: Counter[Key]) -> bool:
    """Whether the rule has effects that can change one by one, and without changing another rule's."""
    effects = rule.conclusions
    if any(effect.relation == "odds" for effect in effects):
        return len(effects) == 1
    are_own = all(effect.relation and uses[key_of(effect)] == 1 for effect in effects)
    return are_own and len({effect.variable for effect in effects}) == len(effects) and rule.weight > 0


def _conclusion_kind(rule: Rule, bank: TermBank) -> Hashable:
    """What two rules must share to merge: their outputs, their named terms, and for odds their class."""
    if is_effect(rule):
        return frozenset((c.variable, c.term if c.relation == "odds" else "") for c in rule.conclusions)
    return frozenset(c.variable if bank.is_free(key_of(c)) else c for c in rule.conclusions)


def _close_values(model: Mamdani, rules: Sequence[Rule], agreement: float) -> Tensor:
    """Which pairs conclude close values, with the same one the largest: ``(rules, rules)``."""
    bank = model.runtime.outputs
    values = bank.values(model.vectors.outputs)
    agree = torch.ones(len(rules), len(rules), dtype=torch.bool)
    middles = torch.zeros(len(bank.variables), len(rules), dtype=torch.float64)
    for row, variable in zip(middles, bank.variables.values(), strict=True):
        conclusions = ((i, c) for i, rule in enumerate(rules) for c in rule.conclusions if not c.relation)
        keys = {i: key_of(c) for i, c in conclusions if c.variable == variable.name}
        if variable.is_categorical:
            continue
        row[list(keys)] = values[bank.middles(list(keys.values()))].mean(0)
        low, high = inner_range(variable) if variable.clamp else (float(row.min()), float(row.max()))
        agree &= (row[:, None] - row).abs() <= agreement * (high - low)
    if not any(variable.clamp or variable.is_categorical for variable in bank.variables.values()):
        agree &= middles.argmax(0)[:, None] == middles.argmax(0)
    return agree


def _mergeable(merger: Merger, agreement: float | None) -> tuple[dict[int, Rule], Tensor]:
    """The rules that can merge at all, by place, and which pairs of them have conclusions that allow it."""
    runtime = merger.model.runtime
    uses = Counter(key_of(c) for rule in runtime.system.rules for c in rule.conclusions)
    rules = {
        place: rule
        for place, rule in merger.active_rules().items()
        if premise_of(rule) and (not is_effect(rule) or _can_add(rule, uses))
    }
    allowed = _are_equal([_conclusion_kind(rule, runtime.outputs) for rule in rules.values()])
    if agreement is not None and rules:
        allowed &= _close_values(merger.model, list(rules.values()), agreement)
    return rules, allowed


def twins(merger: Merger, agreement: float | None) -> list[RuleMerge]:
    """The groups of rules that have the same conditions."""
    rules, allowed = _mergeable(merger, agreement)
    if len(rules) < 2:
        return []
    places = list(rules)
    same = _are_equal([frozenset(rule.conditions) for rule in rules.values()]) & allowed
    return [
        RuleMerge(places[kept], tuple(places[item] for item in others), 1.0)
        for (kept, *others), _ in _groups(same, 0.0, [merger.shares[place] for place in places])
    ]


def _firing_products(merger: Merger, places: list[int]) -> Tensor:
    """``Σ fᵢ fⱼ`` over the rows, ``(places, places)``. f is a rule's share of the firing, or an effect's own firing."""
    model = merger.model
    columns = (model.active.cumsum(0) - 1)[places]
    are_shares = not is_effect(model.runtime.system.rules[places[0]])
    products = torch.zeros(len(places), len(places), dtype=torch.float64)
    for rows in row_chunks(model, merger.x):
        firing = model.firing(rows, normalize=are_shares).cpu().double()[:, columns].nan_to_num()
        products.addmm_(firing.T, firing)
    return total(products, merger.distributed)


def _effect_sizes(model: Mamdani, rules: Collection[Rule]) -> Tensor:
    """Each rule's sum of squared effects for a firing of 1, ``(rules,)``. That of odds is its weight, so 1 here."""
    bank = model.runtime.outputs
    values = bank.values(model.vectors.outputs).tolist()
    sizes = [
        sum(values[bank.places(key_of(c))[0]] ** 2 if c.relation == "add" else 1.0 for c in rule.conclusions)
        for rule in rules
    ]
    return torch.tensor(sizes, dtype=torch.float64)


def similar_pairs(merger: Merger, threshold: float, method: str, agreement: float | None) -> list[RuleMerge]:
    """The pairs of rules more similar than ``threshold``, with the likely cheapest first. The better supported stays.

    With the cosine c between two rules' firing, the cost of absorbing rule j is taken as ``supportⱼ × √(1 − c)``.
    For effects it is the part of the absorbed one that the other cannot take over: ``Σ (effectⱼ × fⱼ)² × (1 − c²)``.
    """
    rules, allowed = _mergeable(merger, agreement)
    if len(rules) < 2:
        return []
    model = merger.model
    places = list(rules)
    products = _firing_products(merger, places)
    lengths = products.diagonal().sqrt()
    cosine = (products / (lengths[:, None] * lengths)).nan_to_num(0.0).clamp(max=1)
    similarity = cosine
    if method != "firing":
        premises = [premise_of(rule) or {} for rule in rules.values()]
        similarity = Comparison(*merger.sides[0], premises, _like(model)).matrix(method).cpu()
    shares = torch.tensor([merger.shares[place] for place in places], dtype=torch.float64)
    first, second = ((similarity > threshold) & allowed).triu(1).nonzero().T
    kept = first.where(shares[first] >= shares[second], second)
    absorbed = first + second - kept
    if is_effect(rules[places[0]]):
        sizes = _effect_sizes(model, rules.values()) * lengths.square()
        costs = sizes[absorbed] * (1 - cosine[kept, absorbed].square())
    else:
        costs = shares[absorbed] * (1 - cosine[kept, absorbed]).sqrt()
    order = costs.argsort(stable=True)[: 8 * len(places)]  # A round takes each rule once, so it gets no further.
    found = zip(kept[order].tolist(), absorbed[order].tolist(), similarity[kept, absorbed][order].tolist(), strict=True)
    return [RuleMerge(places[i], (places[j],), alike) for i, j, alike in found]


def similar_terms(merger: Merger, bank: TermBank, raw: Tensor | None, threshold: float) -> list[TermMerge]:
    """The groups of one variable's terms that are more similar than ``threshold``, the most similar first."""
    uses = merger.term_supports()
    by_variable: dict[str, list[str]] = {}
    for variable, term in (key for key in uses if key[0] in bank.variables and key[0] not in merger.kept_whole):
        by_variable.setdefault(variable, []).append(term)
    found = []
    for variable, terms in by_variable.items():
        premises = [{variable: Condition(variable, term)} for term in terms]
        similarity = Comparison(bank, raw, premises, _like(merger.model)).matrix("min").cpu()
        for group, least in _groups(similarity, threshold, [uses[variable, term] for term in terms]):
            found.append(TermMerge(variable, terms[group[0]], tuple(terms[item] for item in group[1:]), least))
    return sorted(found, key=lambda each: -each.similarity)
