"""The textbook's operations, as tensor functions.

A term's parameters are stacked on the first axis. Where there is a batch, it is the last axis.
"""
