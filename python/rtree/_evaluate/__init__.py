"""Scoring a fitted model on held-out rows, and the reports that `evaluate` and `segments` return."""
