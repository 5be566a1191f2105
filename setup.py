"""Builds the extension. If that fails, as with no C++ compiler, akpca is installed without it."""

from pathlib import Path

from setuptools import Extension, setup

FOLDER = Path("src/akpca/_core/native")
# No -march: the wider instruction sets are chosen at run time. No -ffast-math: it breaks expm1.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi"]

engine = Extension(
    "akpca._core.native._engine",
    sources=sorted(path.as_posix() for path in FOLDER.glob("*.cpp")),
    depends=sorted(path.as_posix() for path in FOLDER.glob("*.h")),
    extra_compile_args=FLAGS,
    define_macros=[("Py_LIMITED_API", "0x030B0000")],  # one wheel for Python 3.11 and later
    py_limited_api=True,
    optional=True,
)
setup(ext_modules=[engine], options={"bdist_wheel": {"py_limited_api": "cp311"}})
