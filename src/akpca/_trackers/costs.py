"""Which step learns a batch of rows sooner.

The constants are microseconds, fitted on one machine. Only their ratios matter, and where they
are off the two steps cost about the same anyway. Timing them as the stream runs would make
results unrepeatable.
"""


def block_size(n_rows: int, count: int, n_features: int, n_tracked: int) -> int:
    """Rows for each block step, or 0 where the row step is quicker."""
    size = min(n_rows, max(n_tracked, 32), count // 2)
    if size < 2:
        return 0
    span = n_tracked + size
    row = 5 + count * (1.5e-4 * n_features + 6e-4 * n_tracked) + 7e-4 * n_tracked**3
    block = 300 + count * (n_features * (3e-3 + 1e-4 * size) + 3e-4 * span**2) + 0.2 * span**2
    return size if block < row * size else 0
