"""Kernel PCA for data that keeps arriving and keeps changing."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from akpca._estimators.adaptive import AdaptiveKernelPCA
    from akpca._estimators.drift import KernelPCADriftDetector
    from akpca._estimators.drop_in import KernelPCA
    from akpca._estimators.incremental import IncrementalKernelPCA
    from akpca._estimators.outliers import KernelPCAOutlierDetector
    from akpca._monitor.monitor import KernelPCAMonitor
    from akpca._persistence.model_file import load, save

__all__ = [
    "AdaptiveKernelPCA",
    "IncrementalKernelPCA",
    "KernelPCA",
    "KernelPCADriftDetector",
    "KernelPCAMonitor",
    "KernelPCAOutlierDetector",
    "load",
    "save",
]
__version__ = "0.1.0"

# Loaded on first use: scikit-learn takes a second to import, and `akpca --help` needs none of it.
_HOMES = {
    "AdaptiveKernelPCA": "_estimators.adaptive",
    "IncrementalKernelPCA": "_estimators.incremental",
    "KernelPCA": "_estimators.drop_in",
    "KernelPCADriftDetector": "_estimators.drift",
    "KernelPCAMonitor": "_monitor.monitor",
    "KernelPCAOutlierDetector": "_estimators.outliers",
    "load": "_persistence.model_file",
    "save": "_persistence.model_file",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'akpca' has no attribute {name!r}")
    return getattr(_import_module(f"akpca.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
