"""scikit-learn's base classes where 1.3 or later is installed, and small replacements elsewhere."""

import inspect
from typing import TYPE_CHECKING, Any, Self

from .._warnings import DataWarning

__all__ = [
    "UNUSED",
    "BaseEstimator",
    "ClassifierMixin",
    "DataConversionWarning",
    "NotFittedError",
    "RegressorMixin",
    "parameter_defaults",
]


def parameter_defaults(estimator: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


try:
    from sklearn.utils.metadata_routing import UNUSED  # new in 1.3, and compared by identity

    _HAS_SKLEARN = True
except ImportError:
    UNUSED, _HAS_SKLEARN = "$UNUSED$", False

if not TYPE_CHECKING and _HAS_SKLEARN:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import DataConversionWarning
    from sklearn.exceptions import NotFittedError as BaseNotFittedError
else:
    DataConversionWarning = DataWarning

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]:
            """The constructor's parameters."""
            return {name: getattr(self, name) for name in sorted(parameter_defaults(type(self)))}

        def set_params(self, **params: Any) -> Self:
            """Change parameters. They are checked in `fit`."""
            known = self.get_params()
            for name, value in params.items():
                if name not in known:
                    raise ValueError(
                        f"{type(self).__name__} has no parameter {name!r}. It has {', '.join(known)}."
                    )
                setattr(self, name, value)
            return self

        def __repr__(self) -> str:
            defaults = parameter_defaults(type(self))
            given = self.get_params().items()
            changed = (f"{name}={value!r}" for name, value in given if repr(value) != repr(defaults[name]))
            return f"{type(self).__name__}({', '.join(changed)})"

    class ClassifierMixin:
        pass

    class RegressorMixin:
        pass

    class BaseNotFittedError(ValueError, AttributeError):
        pass


class NotFittedError(BaseNotFittedError):
    """The estimator was used before `fit`."""

    __module__ = "rtree.estimators"
