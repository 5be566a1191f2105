"""Earlier kernel PCA methods, for comparison. See docs/baselines.md."""

from akpca.baselines._batch import BatchKernelPCA
from akpca.baselines._gram_tracker import GramTracker
from akpca.baselines._greedy import GreedyKernelPCA
from akpca.baselines._hebbian import KernelHebbian
from akpca.baselines._reduced_set import ReducedSetKernelPCA
from akpca.baselines._truncated import TruncatedAKPCA

__all__ = [
    "BatchKernelPCA",
    "GramTracker",
    "GreedyKernelPCA",
    "KernelHebbian",
    "ReducedSetKernelPCA",
    "TruncatedAKPCA",
]
