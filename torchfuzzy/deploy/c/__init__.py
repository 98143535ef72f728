"""A system as C99, with no heap, no state, and nothing beyond ``math.h``."""

from torchfuzzy.deploy.c.program import Program, dumps, generate, header_of

__all__ = ["Program", "dumps", "generate", "header_of"]
