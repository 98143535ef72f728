"""A system as one SQL ``SELECT``."""

from torchfuzzy.deploy.sql.query import check_options, dumps

__all__ = ["check_options", "dumps"]
