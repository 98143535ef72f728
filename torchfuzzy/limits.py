"""Sizes past which input is refused. ``docs/limits.md`` explains them."""

from torchfuzzy.errors import FuzzyError

MAX_RULES = 200_000
MAX_VARIABLES = 100_000
MAX_TERMS = 5_000_000
MAX_CONDITIONS = 5_000_000
MAX_NESTING = 32
MAX_BRACKETS = 200_000
MAX_HEDGES = 32
MAX_FILE_BYTES = 64 * 2**20
MAX_STRUCTURE_BYTES = 512 * 2**20
MAX_JSON_VALUES = 10_000_000
MAX_LINES = 2_000_000
MAX_LINE_LENGTH = 5_000_000
MAX_GRID_INPUTS = 10
MAX_RESOLUTION = 100_000
MAX_SAMPLES = 20_000_000
MAX_EXPORTED_TERMS = 50_000
MAX_EXPORTED_CONDITIONS = 200_000
MAX_EXPORTED_SAMPLES = 2_000_000
MAX_SQL_OPERATIONS = 500_000
MAX_SQL_COLUMNS = 1_000
MIN_SPAN, MAX_SPAN = 1e-300, 1e300
MAX_REACH = 1e36


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a ``count`` of things, called ``what`` in the plural, that is over ``limit``."""
    if count > limit:
        raise FuzzyError(f"There are more {what} than the limit of {limit:,}.")


def check_size(*, rules: int = 0, variables: int = 0, terms: int = 0, conditions: int = 0) -> None:
    """Refuse a system that is too large, or the part of one seen so far. ``conditions`` counts conclusions too."""
    check_limit(rules, MAX_RULES, "rules")
    check_limit(variables, MAX_VARIABLES, "variables")
    check_limit(terms, MAX_TERMS, "terms")
    check_limit(conditions, MAX_CONDITIONS, "conditions and conclusions")
