"""Tables: reading and writing files, the type of each column, and encoding for a model.

This file imports nothing, so that the command line can load ``settings`` and ``wording`` without pandas.
"""
