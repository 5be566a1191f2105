"""Adaptive kernel PCA for River's pipelines, on one dict at a time.

Keys may come in any order. A key that is absent, or None, takes its recent mean. The keys are
those seen in the first 300 rows; a later one is ignored, with a warning.

In a sparse dict, such as `BagOfWords` gives, an absent key is 0 and new keys keep coming. The first
rows show whether the dicts are such; `sparse=True` or `False` settles it. The first 768 keys then
get a column each, and later ones share 256 more by their hash.
"""

try:
    import river as _river  # noqa: F401
except ImportError as error:
    raise ImportError("akpca.river needs River. Install akpca with the extra [river].") from error

from akpca.river._drift import KernelPCADriftDetector
from akpca.river._models import KernelPCADetector, KernelPCATransformer

__all__ = ["KernelPCADetector", "KernelPCADriftDetector", "KernelPCATransformer"]
