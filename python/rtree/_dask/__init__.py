"""Fitting and scoring on a Dask cluster. What the workers run imports no scikit-learn."""
