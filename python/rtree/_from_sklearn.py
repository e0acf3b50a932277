"""Release 0.1.0 pickled `from_sklearn` under this module."""

from ._interop.from_sklearn import from_sklearn as from_sklearn
