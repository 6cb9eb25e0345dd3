"""Whole jobs, from tables to results, with no terminal.

evaluate.py, fit.py, score.py, roc.py, project.py and demo.py each hold the job of the command of
that name. A job takes a `Table`, the command's options as a dataclass, and a `Journal`, which
collects its notes and reports its progress. evaluation.py gives `evaluate` to
Python. The other modules are the steps that jobs share.
"""
