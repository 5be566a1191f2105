"""Which step learns a batch of rows sooner.

The constants are microseconds, fitted on one machine. Only their ratios matter, and where they
are off the two steps cost about the same anyway. Timing them as the stream runs would make
results unrepeatable.
"""


def block_size(n_rows: int, count: int, n_features: int, n_tracked: int) -> int:
    """Rows for each block step, or 0 where the row step is quicker."""
    size = min(n_rows, max(n_tracked, 48), count // 2)
    if size < 2:
        return 0
    span = n_tracked + size
    row = 10 + count * (1.9e-4 * n_features + 4e-4 * n_tracked) + 1.1e-3 * n_tracked**3
    block = 630 + count * (n_features * (6e-3 + 7e-5 * size) + 3.9e-4 * span**2) + 0.21 * span**2
    return size if block < row * size else 0
