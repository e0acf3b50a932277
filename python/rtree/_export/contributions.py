"""One row's SHAP values for one class, ranked, and in words."""

from typing import NamedTuple

import numpy as np

from .._model.fitted import Fitted
from .explained_row import Row, fact_text
from .formatting import counted, rounded, value_text

_MOST_LINES = 10
_UNITS = {
    "identity": "value",
    "exp": "log of the value",
    "sigmoid": "log odds of {}",
    "softmax": "raw score of {}",
}


class Contributions(NamedTuple):
    expected_value: float
    by_name: dict[str, float]  # largest in size first


def contributions_of(fitted: Fitted, row: Row, code: int | None) -> Contributions:
    """`code` is that of a class, or None for a regressor."""
    (values,), expected = fitted.model.shap_of(row.as_table(), 1), fitted.model.expected_values(1)
    output = code or 0
    if values.ndim > 1:
        values = values[:, output]
    elif len(fitted.classes if fitted.classes is not None else ()) == 2:  # one score: the second class's
        output = 0
        if code == 0:
            values, expected = 0.0 - values, [0.0 - expected[0]]
    order = np.argsort(-np.abs(values), kind="stable")
    names = map(fitted.schema.name, order.tolist())
    return Contributions(expected[output], dict(zip(names, values[order].tolist(), strict=True)))


def contribution_lines(fitted: Fitted, row: Row, found: Contributions, label: object) -> list[str]:
    """A sum from the expected value to the row's own. `label` is None for a regressor."""
    boosting, positions = fitted.record.boosting, fitted.schema.positions()
    unit = _UNITS[boosting[1]] if boosting else "value" if fitted.classes is None else "probability of {}"
    unit = unit.format(value_text(label))
    nonzero = [(name, value) for name, value in found.by_name.items() if value]
    terms = [(value, fact_text(fitted.schema, positions[name], row)) for name, value in nonzero[:_MOST_LINES]]
    if others := [value for _, value in nonzero[_MOST_LINES:]]:
        terms.append((sum(others), counted(len(others), "other column")))
    lines = [(rounded(found.expected_value), f"expected {unit}")]
    lines += [("+" * (value > 0) + rounded(value), text) for value, text in terms]
    lines.append(("= " + rounded(found.expected_value + sum(found.by_name.values())), unit))
    width = max(len(number) for number, _ in lines)
    return [f"{number:>{width}}  {text}" for number, text in lines]
