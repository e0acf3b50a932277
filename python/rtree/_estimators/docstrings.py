"""Completes the estimators' docstrings, so that a shared parameter or attribute is described once."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import TypeVar

from .sklearn_base import parameter_defaults

_Class = TypeVar("_Class", bound=type)

_PARAMETERS = "Parameters\n----------\n"
_EXAMPLES = "Examples\n--------\n"
_ENTRY = re.compile(r"^(\w+) : (.+?)(?:, default=.+)?\n((?: {4}.+\n)+)", re.MULTILINE)


def documented(like: type | None = None) -> Callable[[_Class], _Class]:
    """Lists every parameter with its default, taking from `like` those that the class does not describe.

    The attributes are its properties whose names end in an underscore.
    """

    def complete(cls: _Class) -> _Class:
        if cls.__doc__ is None:  # under -OO
            return cls
        head, _, examples = inspect.cleandoc(cls.__doc__).partition(_EXAMPLES)
        summary, _, own = head.partition(_PARAMETERS)
        entries = {name: rest for name, *rest in _ENTRY.findall(f"{like.__doc__ if like else ''}\n{own}")}
        parameters = "".join(
            f"{name} : {entries[name][0]}, default={default!r}\n{entries[name][1]}"
            for name, default in parameter_defaults(cls).items()
        )
        attributes = "".join(
            f"{name}\n{indent(inspect.cleandoc(member.__doc__ or ''), '    ')}\n"
            for name in dir(cls)
            if re.fullmatch(r"[a-z]\w+_", name) and isinstance(member := getattr(cls, name), property)
        )
        cls.__doc__ = (
            f"{summary}{_PARAMETERS}{parameters}\nAttributes\n----------\n{attributes}\n{_EXAMPLES}{examples}"
        )
        return cls

    return complete
