"""The paper's step: slide the window, and update its centred components in O(window) a row.

M. Ding, Z. Tian and H. Xu, "Adaptive kernel principal component analysis", Signal Processing 90
(2010). The equations are our own derivation; docs/method.md sets them out in the same order.

A direction in feature space is a weighted sum of the window's rows. Its *coefficients* are those
weights, and its *scores* are its products with the rows. Both are carried from step to step, so a
step needs only the kernel values of the rows that arrive and of those that leave.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats, Indices, pad
from akpca._core.ritz import Directions, Ritz, rayleigh_ritz
from akpca._core.window.state import WindowState, build_state


class Exchange(NamedTuple):
    """The rows that arrive and leave, as their kernel values with the new window."""

    slots: Indices  # that the arrivals take
    vacated: Indices  # those of them that held a row
    arrivals: Floats
    leavers: Floats


def step(state: WindowState, rows: Floats, n_tracked: int) -> WindowState:
    """Learn some rows, fewer than the window holds, and keep up to `n_tracked` components."""
    state, exchange = replace(state, rows)
    arrivals, leavers = centre(state, exchange)
    state = downdate(state, exchange, leavers)
    state = extend(state, arrivals)
    state, _ = solve(state, n_tracked)
    return state


def replace(state: WindowState, rows: Floats) -> tuple[WindowState, Exchange]:
    """Let the rows take the oldest slots, and move the mean with them."""
    old, new = state.window, state.window.push(rows)
    slots = old.next_slots(len(rows))
    vacated = slots[slots < len(old)]
    lifted = new.kernel.lift(new.rows)
    arrivals = new.kernel.block(new.kernel.lift(rows), lifted)
    leavers = new.kernel.block(new.kernel.lift(old.rows[vacated]), lifted)

    # The rows that stay, such as the one before these, all keep the same share of their weight.
    stayer = (old.next_slot - 1) % old.capacity
    with_mean = pad(state.products.with_mean, len(new)) - old.weights[vacated] @ leavers
    with_mean *= new.weights[stayer] / old.weights[stayer]
    with_mean += new.weights[slots] @ arrivals
    with_mean[slots] = arrivals @ new.weights

    diagonal = pad(state.products.diagonal, len(new))
    diagonal[slots] = arrivals[np.arange(len(rows)), slots]
    largest = float(np.abs([diagonal[slots], with_mean[slots]]).max())
    products = dataclasses.replace(
        state.products,
        with_mean=with_mean,
        diagonal=diagonal,
        magnitude=max(state.products.magnitude, largest),
    )
    return WindowState(new, products, state.basis), Exchange(slots, vacated, arrivals, leavers)


def centre(state: WindowState, exchange: Exchange) -> tuple[Directions, Directions]:
    """The arrivals and the leavers, each less the new mean. No zero mean is assumed."""

    def less_the_mean(slots: Indices, kernel_values: Floats) -> Directions:
        coefficients = np.tile(-state.window.weights, (len(slots), 1))
        coefficients[np.arange(len(slots)), slots] += 1.0
        return Directions(coefficients, kernel_values - state.products.with_mean)

    arrivals = less_the_mean(exchange.slots, exchange.arrivals)
    leavers = less_the_mean(exchange.vacated, exchange.leavers)
    return arrivals, leavers


def downdate(state: WindowState, exchange: Exchange, leavers: Directions) -> WindowState:
    """Take from each direction its share of the leavers, which can no longer support it."""
    old, n_rows = state.basis.directions, len(state.window)
    shares = old.coefficients[:, exchange.vacated]
    coefficients = pad(old.coefficients, n_rows) - shares @ leavers.coefficients
    scores = pad(old.scores, n_rows) - shares @ leavers.scores
    scores[:, exchange.slots] = coefficients @ exchange.arrivals.T
    basis = dataclasses.replace(state.basis, directions=Directions(coefficients, scores))
    return state._replace(basis=basis)


def extend(state: WindowState, extra: Directions) -> WindowState:
    """Add directions into which the components may turn."""
    directions = state.basis.directions.join(extra)
    mixing = pad(state.basis.mixing, len(directions.scores))
    basis = dataclasses.replace(state.basis, directions=directions, mixing=mixing)
    return state._replace(basis=basis)


def solve(state: WindowState, n_tracked: int) -> tuple[WindowState, Ritz]:
    """Find the components of the window's true covariance within the basis, and keep the first.

    This small eigenproblem takes the place of a new decomposition of the Gram matrix. Making the
    basis orthonormal splits each arrival into parts parallel and orthogonal to the components.
    """
    window, products, basis = state
    span = basis.directions.centre(window.weights, products.with_mean)  # only rounding is left
    ritz = rayleigh_ritz(span, window.weights, products.magnitude)
    components, variances = span.mix(ritz.mixing[:n_tracked]), ritz.variances[:n_tracked]
    return build_state(window, products, components, variances, basis.mixing @ span.scores), ritz
