"""The compiled extension, where it was built. NumPy can do all that it does, more slowly.

`step.h` has the row step, `polish.h` and `solve.h` the polish, `tiles.h` the pass over a Gram
matrix, and `module.cpp` the calls from Python. Most take an instruction set's name first.
"""

import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_NAME = f"{__name__}._engine"

engine: Any = import_module(_NAME) if find_spec(_NAME) else None
# The widest that this processor has, or None for NumPy.
instruction_set: str | None = engine.instruction_sets()[-1] if engine else None


@cache
def warn_of_absence() -> None:
    """Once in a process."""
    warnings.warn(
        "akpca was installed without its compiled extension, so each row of a stream takes about "
        "70 times as long. Install a C++ compiler, and then install akpca again.",
        stacklevel=1,
    )


def describe() -> str:
    if instruction_set is None:
        return "NumPy only; the extension was not compiled"
    return f"compiled, {instruction_set}"
