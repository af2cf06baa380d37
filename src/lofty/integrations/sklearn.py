"""lofty as a scikit-learn regressor."""

import traceback
import warnings
from typing import Any, Self

from lofty.arrays import Array
from lofty.errors import DataError, DataWarning, require
from lofty.workflows.fit import fit

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.pipeline import Pipeline  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class SurrogateRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits the expensive runs in X and y, helped by cheap runs that cross-validation never splits.

    `cheap` is a level as `lofty.fit` takes it, or a list of them. A Pipeline's earlier steps cannot see
    it, so there it is refused: pass `X_cheap` and `y_cheap` to `fit`, with `transform_input=["X_cheap"]`.
    `method`, `seed` and `options` are as for `lofty.fit`.
    """

    def __init__(self, cheap: Any = None, method: str = "auto", seed: int = 0, options: Any = None) -> None:
        self.cheap = cheap
        self.method = method
        self.seed = seed
        self.options = options

    def fit(self, X: Any, y: Any, X_cheap: Any = None, y_cheap: Any = None) -> Self:
        """`X` is (runs, inputs), and `y` (runs,) or (runs, outputs). `X_cheap` and `y_cheap` are likewise."""
        x_values, y_values = validate_data(self, X, y, multi_output=True, y_numeric=True)
        levels = [] if self.cheap is None else [*self.cheap] if isinstance(self.cheap, list) else [self.cheap]
        if levels and _follows_a_transformer():
            raise DataError(
                "The Pipeline's earlier steps would transform X, but not the runs in cheap=. Pass those to "
                "fit as X_cheap and y_cheap, and give the Pipeline transform_input=['X_cheap']."
            )
        if X_cheap is not None:
            levels.append((X_cheap, y_cheap))
        # Names, where there are any, match the columns of the cheap levels.
        expensive = (X if hasattr(X, "columns") else x_values, y if hasattr(y, "iloc") else y_values)
        self.model_ = fit(*levels, expensive, method=self.method, seed=self.seed, options=self.options)
        self._shape = (-1, *y_values.shape[1:])
        self._warn_of_other_scales()
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """At `X`, (points, inputs), in the shape of `y`. With `return_std`, the standard deviations too."""
        check_is_fitted(self)
        x = validate_data(self, X, reset=False)
        mean: Array = self.model_.predict(x).reshape(self._shape)
        return (mean, self.model_.std(x).reshape(self._shape)) if return_std else mean

    def _warn_of_other_scales(self) -> None:
        *cheap, top = self.model_.data.levels
        if any(
            len(runs) and ((top.x < runs.x.min(0)) | (top.x > runs.x.max(0))).mean(0).max() > 0.5
            for runs in cheap
        ):
            message = (
                "Most of X lies outside the cheap runs. If a Pipeline scales X, pass them to fit as X_cheap."
            )
            warnings.warn(message, DataWarning, stacklevel=3)


def _follows_a_transformer() -> bool:
    """Only the callers show it: a Pipeline tells its steps nothing, and scaled numbers look like others."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    steps = (step for caller in callers if isinstance(caller, Pipeline) for _, step in caller.steps[:-1])
    return any(step not in (None, "passthrough") for step in steps)
