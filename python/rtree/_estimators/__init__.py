"""The estimators: checking parameters, calling the core, and what a fitted estimator offers."""
