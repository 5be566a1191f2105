"""Sizes past which input is refused before anything large is allocated."""

MAX_WINDOW = 1_000_000
MAX_FEATURES = 100_000
MAX_SPARSE_FEATURES = 2**24  # a model holds a few dense vectors of this length
MAX_COMPONENTS = 2_000
MAX_WINDOW_CELLS = 100_000_000  # window × (features + components); each takes 16 bytes
MAX_LANDMARKS = 8_192
MAX_LANDMARK_CELLS = 30_000_000  # landmarks × features
MAX_DEGREE = 32
MAX_LAGS = 100
MAX_LAGGED_WIDTH = 30_000  # the monitor's variables with their lags
MAX_TRAINING_CELLS = 100_000_000  # that the command line holds in memory
MAX_DRIFT_WINDOW = 10_000  # a row of it has up to some thousand features
MAX_VALUE = 1e100
MAX_MODEL_BYTES = 4 * 2**30  # unpacked


def check_window_cells(window: int, n_features: int, n_components: int) -> None:
    if window * (n_features + n_components) > MAX_WINDOW_CELLS:
        raise ValueError(
            f"A window of {window:,} rows with {n_features:,} features and {n_components:,} "
            f"components is past the limit of {MAX_WINDOW_CELLS:,} cells. "
            "Shorten the window, or use IncrementalKernelPCA."
        )


def check_lagged_width(n_variables: int, lags: int) -> None:
    if n_variables * (lags + 1) > MAX_LAGGED_WIDTH:
        raise ValueError(
            f"{n_variables:,} variables with {lags} lags each are past the monitor's "
            f"limit of {MAX_LAGGED_WIDTH:,} values a row. Choose fewer columns, or fewer lags."
        )
