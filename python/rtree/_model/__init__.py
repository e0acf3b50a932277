"""A fitted model, its file format and its `Predictor`. Nothing here imports scikit-learn."""
