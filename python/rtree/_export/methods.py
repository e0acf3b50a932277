"""The export methods of a single tree, and how a notebook shows one."""

import sys
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

from .._files import write_atomically
from .._model.fitted import Fitted
from .description import Description, describe
from .dot import to_dot
from .html_page import to_html
from .python_source import to_python
from .rules import Rule, to_rules
from .sql import to_sql
from .svg import to_svg
from .text import to_text


class Exports:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Fitted: ...

    def to_text(self) -> str:
        """The tree as indented text."""
        return to_text(describe_model(self))

    def to_rules(self) -> list[Rule]:
        """An if-then rule for each leaf, with the conditions on one column merged."""
        return to_rules(describe_model(self))

    def to_svg(self, path: str | PathLike[str] | None = None, *, max_depth: int | None = None) -> str:
        """The flowchart, also written to `path`. By default a big tree is cut where it stays legible."""
        return _written(to_svg(describe_model(self), max_depth), path)

    def to_html(self, path: str | PathLike[str] | None = None, *, max_depth: int | None = None) -> str:
        """The flowchart as an offline page whose nodes fold, also written to `path`."""
        return _written(to_html(describe_model(self), max_depth), path)

    def to_dot(self, *, max_depth: int | None = None) -> str:
        """The flowchart for Graphviz. By default a big tree is cut where it stays legible."""
        return to_dot(describe_model(self), max_depth)

    def to_sql(self, dialect: str = "sqlite", *, proba: object = None, leaf: bool = False) -> str:
        """One expression for the prediction, the probability of the class `proba`, or the id of the `leaf`.

        `dialect` is "sqlite", "postgresql" or "duckdb".
        """
        return to_sql(describe_model(self), dialect, proba, leaf)

    def to_python(self) -> str:
        """The source of a `predict(row)` that takes a dict and needs only the standard library."""
        return to_python(describe_model(self))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if (tree := self._to_display()) is not None:
            svg = to_svg(tree, None)
            return {"text/plain": repr(self), "image/svg+xml": svg, "text/html": _scrolling(svg)}
        inherited = getattr(super(), "_repr_mimebundle_", None)
        return inherited(**options) if inherited else {"text/plain": repr(self)}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """A property, as in scikit-learn, so that it can be absent."""
        if (tree := self._to_display()) is not None:
            return lambda: _scrolling(to_svg(tree, None))
        inherited: Callable[[], str] = super()._repr_html_  # type: ignore[misc]
        return inherited

    def _to_display(self) -> Description | None:
        sklearn = sys.modules.get("sklearn")
        if sklearn is not None and sklearn.get_config()["display"] != "diagram":
            return None
        try:
            return describe_model(self)
        except ValueError:  # not fitted, or not a tree that can be drawn
            return None


def describe_model(model: object) -> Description:
    """Check that the model is a fitted tree with one target. Every export and picture starts here."""
    if not isinstance(model, Exports):
        kind = type(model)
        raise TypeError(f"Expected a single tree from rtree, got a {kind.__module__}.{kind.__name__}.")
    fitted = model._fitted
    fitted.require_one_target("Exporting, explaining or drawing a tree")
    return describe(fitted)


def _written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        if not isinstance(path, str | PathLike):  # most likely a depth
            raise TypeError(f"path must be a file name or None, got {path!r}.")
        write_atomically(path, text.encode(), or_in_place=True)
    return text


def _scrolling(svg: str) -> str:
    """Notebooks shrink a wide picture to fit, unless its own block is as wide as it is."""
    return f'<div style="overflow-x: auto"><div style="width: max-content">{svg}</div></div>'
