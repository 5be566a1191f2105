"""The remedy for a kernel that is too narrow, in the words of the class that warns of it."""

from typing import Any

import numpy as np

from akpca._base.notes import Note
from akpca._core.caveats import LOWER_GAMMA, diagnose_narrow_kernel
from akpca._core.kernels import Kernel
from akpca._core.rows import Rows, is_sparse


class NarrowKernelWarning(UserWarning):
    """The command line words its `note` with flags, in place of the message."""

    note: Note


def advise(caveat: str, model: Any, kernel: Kernel, rows: Rows) -> UserWarning:
    """The warning for any caveat. That of a narrow kernel gets the remedy for these rows."""
    if not caveat.endswith(LOWER_GAMMA):
        return UserWarning(caveat)
    fact, found = caveat.removesuffix(LOWER_GAMMA).strip(), diagnose_narrow_kernel(kernel, rows)
    lower_gamma = f"{{gamma}} to about {found.gamma:.2g}"
    offer = ", or use gamma='median'."
    if isinstance(model.gamma, str):  # it fitted the rows that it came from
        advice = "The rows have spread out since gamma was taken from the first ones. "
        advice, offer = advice + "Start a new model on recent rows", "."
    elif found.deviations is None:
        advice = f"Lower {lower_gamma}"
    else:
        low, high = np.min(found.deviations), np.max(found.deviations)
        advice = (
            f"The columns are not scaled: their standard deviations run from {low:.2g} to "
            f"{high:.2g}. Give each unit variance with {{standardize}}"
        )
        if found.is_cured_by_scaling:
            offer = "."
        else:
            advice += f", and lower {lower_gamma}"
    scaler = "StandardScaler(with_mean=False)" if is_sparse(rows) else "StandardScaler"
    scaling = "standardize=True" if hasattr(model, "standardize") else f"a {scaler} in front"
    names = {"gamma": "gamma", "standardize": scaling}
    warning = NarrowKernelWarning(Note(fact, advice + offer).worded(names.__getitem__))
    warning.note = Note(fact, advice + ".")
    return warning
