"""Whether neighbouring rows are alike, and what that does to the variance of their mean."""

import numpy as np

from akpca._base.arrays import Floats

# The longest windows are this part of the reference. Longer ones are too few to show a variance.
LONGEST_PART = 6
_CHANCE = 3e-4  # that one of the checks below takes shuffled rows for correlated ones
_STEP_LAG = 4
_STEP_DEVIATIONS = 3.7  # a batch is judged at each test, so chance must hardly ever pass this
_SIGN_DEVIATIONS = 1.5
_ROWS_FOR_DEGREES = 512


def window_means(rows: Floats, length: int, most: int) -> Floats:
    """The means of up to `most` evenly spread windows, less the mean of all rows."""
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows - rows.mean(axis=0), axis=0, out=sums[1:])
    n_windows = len(rows) - length + 1
    starts = np.linspace(0, n_windows - 1, min(most, n_windows)).round().astype(np.intp)
    return (sums[starts + length] - sums[starts]) / length


def degrees_of_freedom(rows: Floats, weights: Floats) -> Floats:
    """For each column of `weights`, how many independent features its sum of squares acts like."""
    sample = rows[:: -(-len(rows) // _ROWS_FOR_DEGREES)] - rows.mean(axis=0)
    degrees = np.ones(weights.shape[1])
    for i, column in enumerate(weights.T):
        used = sample[:, column > 0] * np.sqrt(column[column > 0])
        gram = used.T @ used if used.shape[1] < len(used) else used @ used.T
        if gram.any():
            degrees[i] = np.trace(gram) ** 2 / np.vdot(gram, gram)
    return degrees


def are_correlated(
    blocks: Floats, block_length: int, variances: Floats, weights: Floats, degrees: Floats
) -> bool:
    """Whether means of consecutive rows vary more than those of shuffled rows, at some length.

    `blocks` are such means, and `variances` those of single rows, summed with the `weights`.
    """
    from scipy.special import chdtri

    while len(blocks) >= LONGEST_PART:
        n_degrees = degrees * (len(blocks) - 1)
        limits = variances * chdtri(n_degrees, _CHANCE) / n_degrees
        if (block_length * blocks.var(axis=0, ddof=1) @ weights > limits).any():
            return True
        blocks, block_length = (blocks[:-1:2] + blocks[1::2]) / 2, 2 * block_length
    return False


def effective_size(batch: Floats, variances: Floats, weights: Floats) -> int:
    """How many independent rows a batch is worth, where the reference cannot tell.

    Its rows count as correlated if they differ less from the next row than from a later one.
    A jump in the middle of the batch hardly changes that. What the batch then lacks of the
    reference's `variances`, within a quarter of its length, is put down to slow movement.
    """
    n_rows = len(batch)
    if n_rows < 2 * _STEP_LAG:
        return n_rows
    # The ends are joined, so that each row counts equally at both lags.
    near, far = (
        np.square(np.roll(batch, -lag, axis=0) - batch) @ weights for lag in (1, _STEP_LAG)
    )
    # A few large steps could raise a mean, so most rows must agree.
    is_smooth = np.sign(far - near).sum(axis=0) > _SIGN_DEVIATIONS * np.sqrt(n_rows)
    if not is_smooth.any():
        return n_rows
    error = np.sqrt(2 / (degrees_of_freedom(batch, weights) * n_rows))  # of the ratio's logarithm
    is_smooth &= far.mean(axis=0) > near.mean(axis=0) * np.exp(_STEP_DEVIATIONS * error)
    is_smooth &= variances > 0
    if not is_smooth.any():
        return n_rows
    quarters = np.array_split(batch, 4)
    within = np.mean([quarter.var(axis=0) for quarter in quarters], axis=0) @ weights
    slow_share = 1 - within[is_smooth] / variances[is_smooth]
    # The share that a first-order autoregression with this correlation would give.
    steps = near[:-1].mean(axis=0)[is_smooth]
    correlation = np.clip(1 - steps / (2 * variances[is_smooth]), 0, 1 - 1 / n_rows)
    least_share = (1 + correlation) / (1 - correlation) / n_rows
    size = np.clip(1 / np.maximum(slow_share, least_share).max(), 1, n_rows)
    return 2 ** int(np.log2(size))  # so that few sizes need to be simulated
