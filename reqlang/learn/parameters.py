"""scikit-learn's conventions for an estimator's parameters, without needing the library."""

from __future__ import annotations

import inspect
from typing import Any, Self

from reqlang.errors import DataError
from reqlang.wording import listed, named


class Parameters:
    """A subclass keeps each argument of `__init__`, unchanged, under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params:
            if name not in known:
                raise DataError(
                    f"`{type(self).__name__}` has no parameter {named(name)}; "
                    f"it has {listed(map(named, known))}"
                )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        declared = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(declared[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # Only scikit-learn calls this.

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))
