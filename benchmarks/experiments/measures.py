"""Time, memory and accuracy, measured alike for every method."""

import pickle
import platform
import re
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import numpy as np

from akpca import IncrementalKernelPCA
from akpca.baselines import BatchKernelPCA, GramTracker

MOST_REPEATS = 4


def machine():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn"))
    processor = named[1] if named else platform.machine()
    return f"Measured on one core of: {processor}. Python {platform.python_version()}, {libraries}."


def counted(model, count):
    """How many components are judged. An uncentred model spends one on the mean."""
    return count + isinstance(model, GramTracker)


def processor_timed(function):
    """The result, and its processor seconds, which other programs disturb less than a clock's."""
    start = time.process_time()
    result = function()
    return result, time.process_time() - start


def quickest(function):
    """The result, and the least processor seconds of a few runs in about half a second."""
    result, first = processor_timed(function)
    repeats = min(MOST_REPEATS, int(0.5 / max(first, 1e-3)))
    return result, min([first, *(processor_timed(function)[1] for _ in range(repeats))])


def finished(model):
    """Read the model once, because IncrementalKernelPCA leaves work until then."""
    if isinstance(model, IncrementalKernelPCA):
        _ = model.subspace_
    return model


def peak_megabytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def model_megabytes(model):
    return len(pickle.dumps(model)) / 1e6


def median_gamma(rows):
    return BatchKernelPCA(1).fit(rows[:500]).gamma_


def deficit_of_scores(scores, exact):
    """Judge the scores by their best directions, as many as the `exact` model has."""
    variances = np.linalg.eigvalsh(np.cov(scores.T, bias=True))[-exact.n_components :]
    return 1 - variances.sum() / exact.explained_variance_.sum()


def shown(deficit):
    return f"{deficit:.1e}" if deficit > 1e-10 else "< 1e-10"
