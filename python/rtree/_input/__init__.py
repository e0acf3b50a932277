"""From the user's tables, targets and weights to the float arrays that the core takes.

`sources` and `series` turn every container into `Typed` or `Factorized` columns, so that each check
is written once, for those two. The predictor imports this package, so nothing slow to import is
loaded until an input needs it.
"""
