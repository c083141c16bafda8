"""Vertiscale beside its peers, each in a fresh process: `make bench`, or python -m benchmarks.speed [CASE...]

A contender gets a file of int8 rows (the group, then the answers, with -1 for none), its number of columns,
the model and the task. It prints the seconds from data in memory to the result, then its estimates.
"""
