"""A system as one SQL ``SELECT``."""

from torchfuzzy.deploy.sql.query import dumps

__all__ = ["dumps"]
