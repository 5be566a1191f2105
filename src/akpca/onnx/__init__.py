"""Export to ONNX, so that a fitted model runs without Python. See docs/onnx.md.

Importing this module teaches skl2onnx to convert `KernelPCA`, `AdaptiveKernelPCA`,
`IncrementalKernelPCA` and `KernelPCAOutlierDetector`, alone or as steps of a pipeline.
"""

try:
    import skl2onnx as _skl2onnx  # noqa: F401
except ImportError as error:
    raise ImportError("akpca.onnx needs skl2onnx. Install akpca with the extra [onnx].") from error

from akpca.onnx._converters import register as _register
from akpca.onnx._export import to_onnx

__all__ = ["to_onnx"]

_register()
