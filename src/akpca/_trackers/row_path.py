"""Calling the compiled row step: loading it late, and feeding it kernel rows where needed."""

import logging
from functools import cache
from types import ModuleType

import numpy as np

from akpca._arrays import Floats
from akpca._trackers.basis import Basis
from akpca._trackers.ring import Ring

# From this width on, one matrix product for several rows beats the loop's own kernel rows.
_WIDE = 192
_SMALLEST_BATCH, _LARGEST_BATCH = 16, 128
_NOTHING = np.zeros((0, 0))


@cache
def row_step() -> ModuleType:
    """The compiled module. Numba takes a while to import, and `fit` and `transform` need none."""
    from numba.core import event

    from akpca._trackers import row_step

    class Notice(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is row_step.run:
                logging.getLogger("akpca").info("Compiling the row step; later runs reuse it.")

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
    return row_step


def run_rows(
    basis: Basis, rows: Floats, results: Floats, gauges: Floats, tol: float, grace: int, streak: int
) -> tuple[int, int]:
    """Score and learn the first of `rows`. Returns how many, and the loop's status.

    `streak` is how many rows in a row the loop has lately taken. No more kernel rows than that
    are computed ahead, since they are wasted if it stops.
    """
    step, ring = row_step(), basis.ring
    kernel = ring.kernel
    kind, given = step.GIVEN if callable(kernel.form) else step.KINDS[kernel.form], _NOTHING
    if kind == step.GIVEN or (rows.shape[1] >= _WIDE and kind != step.LAPLACIAN):
        batch = min(len(rows), max(streak, 1), _LARGEST_BATCH, ring.capacity)
        if kind == step.GIVEN or batch >= _SMALLEST_BATCH:
            kind, rows = step.GIVEN, rows[:batch]
            given = _kernel_rows(ring, rows)
        else:
            rows = rows[:_SMALLEST_BATCH]
    if not rows.flags.writeable:  # Numba would compile again for this type
        rows = rows.copy()
    taken, status = step.run(
        kind,
        kernel.packed,
        rows,
        kernel.scaled(rows),
        given,
        ring.slots,
        ring.columns,
        ring.ledger,
        ring.count,
        ring.cursor,
        ring.log_decay,
        basis.coefficients,
        basis.scores,
        basis.mixing,
        basis.variances,
        basis.n_tracked,
        gauges,
        float(tol),
        grace,
        results,
    )
    ring.advance(taken)
    return taken, status


def _kernel_rows(ring: Ring, rows: Floats) -> Floats:
    """Each row's kernel values and the leaving row's, with the window once it has entered."""
    slots = ring.next_slots(len(rows))
    probes = np.repeat(rows, 2, axis=0)
    probes[1::2][slots < ring.count] = ring.rows[slots[slots < ring.count]]
    lifted = ring.kernel.lift(probes)
    values = np.zeros((len(probes), min(ring.count + len(rows), ring.capacity)))
    values[:, : ring.count] = ring.kernel.block(lifted, ring.kernel.lift(ring.rows))
    entered = np.repeat(np.tri(len(rows), dtype=bool), 2, axis=0)
    values[:, slots] = np.where(entered, ring.kernel.block(lifted, lifted[::2]), values[:, slots])
    return values
