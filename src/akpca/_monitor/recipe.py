"""The settings that a monitor was calibrated with."""

from dataclasses import dataclass
from typing import Annotated

from akpca._base.constraints import POSITIVE, Within, require
from akpca._base.limits import MAX_COMPONENTS, MAX_LAGS
from akpca._core.kernels import BY_NAME, KernelFunction


@dataclass(frozen=True)
class Recipe:
    false_alarm_rate: Annotated[float, Within(0, 1)]
    smoothing: Annotated[float, Within(0, 1)]
    lags: Annotated[int, Within(0, MAX_LAGS)]
    kernel: str | KernelFunction
    gamma: Annotated[float | str | None, POSITIVE]
    n_components: Annotated[int | float, Within(0, MAX_COMPONENTS)]
    standardize: bool
    limit: Annotated[float | None, POSITIVE]
    window: Annotated[int, Within(2)]

    @property
    def kernel_lags(self) -> int:
        """How many lags the T²/SPE chart reads. A gamma that is set by hand is for them all."""
        return 0 if self.gamma is None else self.lags

    @property
    def has_custom_kernel(self) -> bool:
        """A user who sets up the T²/SPE chart wants it to catch more than gross faults."""
        has_own_kernel = self.kernel != "rbf" or self.gamma is not None
        return has_own_kernel or isinstance(self.n_components, int) or not self.standardize

    def check(self) -> None:
        require(self.kernel in BY_NAME, f"kernel should be one of {list(BY_NAME)}")
        require(not isinstance(self.gamma, str) or self.gamma == "median", "gamma is unknown")
