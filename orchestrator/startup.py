"""What a process settles before its libraries load."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def start_arrow_without_pandas() -> None:
    """Arrow would import pandas to ask whether its first array is a Series, which is much of a small job."""
    import pyarrow as pa

    with _hidden("pandas"):
        pa.array([0])


def start_numba_without_blas() -> None:
    """Numba would import SciPy's BLAS for `np.convolve`, which no model calls."""
    with _hidden("scipy.linalg"):
        importlib.import_module("numba.np.arraymath")


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """A module that is not yet imported looks absent, until the block ends."""

    class Refusal(MetaPathFinder):
        def find_spec(self, name: str, *_: object, **__: object) -> None:
            if name == module:
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
