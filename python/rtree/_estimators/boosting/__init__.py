"""Gradient boosting. The core grows each round's trees; this package runs the rounds and stops them."""
