"""Sizes past which input is refused before anything large is allocated."""

MAX_WINDOW = 1_000_000
MAX_FEATURES = 100_000
MAX_COMPONENTS = 2_000
MAX_WINDOW_CELLS = 100_000_000  # window × (features + components); each takes 16 bytes
MAX_LANDMARKS = 8_192
MAX_VALUE = 1e100
MAX_MODEL_BYTES = 4 * 2**30  # unpacked


def check_window_cells(window: int, n_features: int, n_components: int) -> None:
    if window * (n_features + n_components) > MAX_WINDOW_CELLS:
        raise ValueError(
            f"A window of {window:,} rows with {n_features:,} features and {n_components:,} "
            f"components is past the limit of {MAX_WINDOW_CELLS:,} cells. "
            "Shorten the window, or use IncrementalKernelPCA."
        )
