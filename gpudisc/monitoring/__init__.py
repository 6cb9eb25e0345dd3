"""Scores followed over time against a reference: discrimination, calibration and stability.

A `Portfolio` (portfolio.py) holds the checked rows, in the periods of periods.py. Two of the parts
rank them (discrimination.py) and two count them in bins (bins.py). findings.py words what they
flag, and monitor.py is the public call with its result.
"""
