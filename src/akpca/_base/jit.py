"""How the row step is compiled, and a seal on Numba's cache, which Numba trusts blindly."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

_LOOP_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def helper(*fastmath: str) -> Callable[[Any], Any]:
    """Compile a function as part of its caller. Plain `fastmath=True` would break tests for NaN."""
    # Left as calls, reordered sums round differently when just compiled and when loaded from the
    # cache, and a model saved by the first run on a machine would not resume exactly.
    is_inlined = "reassoc" in fastmath
    return register_jitable(fastmath=set(fastmath), error_model="numpy", forceinline=is_inlined)


vectorised = helper("reassoc", "contract", "nsz", "nnan", "ninf")  # for sums of finite values
strict = helper("contract")
# For a function that mostly calls others, since each level of calls compiles all below it again.
inlined: Any = numba.njit(inline="always")


def compiled_for(function: Any, *arguments: Any) -> Any:
    """`function`, for arguments of these types alone. A broken cache costs one compilation.

    The seal covers the core's source too: Numba notices a change only in the function's own file.
    """
    loop = numba.njit(**_LOOP_OPTIONS)(function)
    if loop is function:  # Numba is switched off
        return loop
    signature = tuple(map(numba.typeof, arguments))
    with event.install_listener("numba:compile", _Notice(function)):
        with suppress(OSError, RuntimeError):  # the cache cannot be read, cleared or written
            cached = numba.njit(cache=True, **_LOOP_OPTIONS)(function)
            folder = Path(cached.stats.cache_path)
            seal = folder / "compiled.sha256"
            # Damaged machine code would crash the process, so it must not even be loaded.
            if not seal.exists() or seal.read_bytes() != _digest(folder):
                for file in _cache_files(folder):
                    file.unlink(missing_ok=True)
            loop = cached
            loop.compile(signature)
            if loop.stats.cache_misses:
                seal.write_bytes(_digest(folder))
        if not loop.signatures:
            loop = numba.njit(**_LOOP_OPTIONS)(function)
        # The bare machine code: working out the types at each call would cost a tenth of a row.
        return loop.compile(signature)


def _cache_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("compiled.*.nb[ic]"))


def _digest(folder: Path) -> bytes:
    sources = [Path(__file__), *sorted(Path(__file__).parents[1].glob("_core/**/*.py"))]
    contents = (file.read_bytes() for file in sources + _cache_files(folder))
    return hashlib.sha256(b"".join(contents)).digest()


class _Notice(event.Listener):
    def __init__(self, function: Any) -> None:
        self._function = function

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func is self._function:
            logging.getLogger("akpca").info("Compiling the row step; later runs reuse it.")

    def on_end(self, ended: event.Event) -> None:
        pass
