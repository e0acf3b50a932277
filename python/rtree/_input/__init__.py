"""From the user's tables, targets and weights to the float arrays that the core takes.

Every container is reduced to the two column forms of `columns` (by `sources` and `series`), and every
rule is stated once, on those forms. The predictor imports this package, so nothing slow to import is
loaded until an input needs it.
"""
