"""The compiled branch of each kernel: two rows' values with the window, in one read of it."""

import math

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.jit import helper, inlined, strict
from akpca._core.kernels import LAPLACIAN, LINEAR, POLY, RBF
from akpca._core.window.buffers import KernelSettings
from akpca._core.window.compiled_algebra import dot

_EXPM1_TERMS = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)
_LEAST_EXPONENT = -40.0  # below it, expm1 is −1 to the last digit


@inlined
def kernel_rows(
    kernel: KernelSettings, columns: Floats, count: int, probes: Floats, values: Floats
) -> None:
    """Fill the first two rows of `values`. The next two, and `probes`, are overwritten."""
    branch, gamma, degree, coef0, anchor = kernel
    if branch in (LINEAR, POLY):
        for f in range(len(anchor)):
            probes[0, f] -= anchor[f]
            probes[1, f] -= anchor[f]
    _sum_over_features(branch, columns, count, anchor, probes[0], probes[1], values[0], values[1])
    if branch == POLY:
        _sum_over_features(branch, columns, count, anchor, anchor, anchor, values[2], values[3])
    for i in range(2):
        if branch == POLY:
            b, s = gamma * dot(anchor, probes[i]), gamma * dot(anchor, anchor) + coef0
            _polynomial(values[i], count, values[2], b, s, gamma, degree)
        elif branch != LINEAR:
            _expm1_of_multiple(values[i], count, -gamma)


@helper("contract", "nnan")
def _expm1_of_multiple(values: Floats, count: int, factor: float) -> None:
    """expm1(factor * value) for products of at most 0. The library's does not vectorise."""
    for n in range(count):
        exponent = max(factor * values[n], _LEAST_EXPONENT)
        twos = np.floor(exponent * _LOG2_E + 0.5)
        rest = exponent - twos * _LN_2
        series = 0.0
        for term in _EXPM1_TERMS:
            series = (series + term) * rest
        power = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
        values[n] = power * series + (power - 1.0)


@strict
def _term(branch: int, value: float, probe: float, anchor: float) -> float:
    if branch == RBF:
        return (value - probe) * (value - probe)
    if branch == LAPLACIAN:
        return abs(value - probe)
    return (value - anchor) * probe


@strict
def _sum_over_features(
    branch: int,
    columns: Floats,
    count: int,
    anchor: Floats,
    first: Floats,
    second: Floats,
    first_sums: Floats,
    second_sums: Floats,
) -> None:
    """Distances or products of two probes with every row, in one read of the window."""
    for n in range(count):
        first_sums[n] = 0.0
        second_sums[n] = 0.0
    whole = len(first) // 4 * 4
    for f in range(0, whole, 4):
        x0, x1, x2, x3 = columns[f], columns[f + 1], columns[f + 2], columns[f + 3]
        a0, a1, a2, a3 = first[f], first[f + 1], first[f + 2], first[f + 3]
        b0, b1, b2, b3 = second[f], second[f + 1], second[f + 2], second[f + 3]
        c0, c1, c2, c3 = anchor[f], anchor[f + 1], anchor[f + 2], anchor[f + 3]
        for n in range(count):
            v0, v1, v2, v3 = x0[n], x1[n], x2[n], x3[n]
            one = first_sums[n] + _term(branch, v0, a0, c0) + _term(branch, v1, a1, c1)
            two = second_sums[n] + _term(branch, v0, b0, c0) + _term(branch, v1, b1, c1)
            first_sums[n] = one + _term(branch, v2, a2, c2) + _term(branch, v3, a3, c3)
            second_sums[n] = two + _term(branch, v2, b2, c2) + _term(branch, v3, b3, c3)
    for f in range(whole, len(first)):
        x0, a0, b0, c0 = columns[f], first[f], second[f], anchor[f]
        for n in range(count):
            v0 = x0[n]
            first_sums[n] += _term(branch, v0, a0, c0)
            second_sums[n] += _term(branch, v0, b0, c0)


@strict
def _polynomial(
    values: Floats, count: int, along: Floats, b: float, s: float, gamma: float, degree: int
) -> None:
    """The recurrence of `Polynomial._raise_to_degree`."""
    for n in range(count):
        a, e = gamma * along[n], gamma * values[n]
        value, alpha, beta, sigma = e, a, b, s
        for _ in range(degree - 1):
            value = (s + a + b + e) * value + (b + e) * alpha + (a + e) * beta + e * sigma
            alpha, beta = (s + a) * alpha + a * sigma, (s + b) * beta + b * sigma
            sigma *= s
        values[n] = value
