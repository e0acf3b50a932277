"""The labels that some losses and criteria cannot take."""

import numpy as np

from .schema import Array

LOSSES_OF_POSITIVE_MEANS = ("poisson", "gamma", "tweedie")


def check_range(labels: Array, loss: str | None, name: str) -> None:
    if loss not in LOSSES_OF_POSITIVE_MEANS:
        return
    fault, is_faulty = ("zero or negative", labels <= 0) if loss == "gamma" else ("negative", labels < 0)
    if is_faulty.any():
        row = is_faulty.argmax()
        raise ValueError(
            f"Some value(s) of {name} are {fault}, which loss={loss!r} does not allow: "
            f"{labels[row]} in row {row}."
        )


def refuse_negative(labels: Array, setting: str) -> None:
    if labels.min() < 0:
        raise ValueError(
            f"Some value(s) of y are negative, which {setting} does not allow for Poisson counts: "
            f"{labels[labels < 0][0]} in row {np.nonzero(labels < 0)[0][0]}."
        )
