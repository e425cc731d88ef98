"""One thread for the observers' matrices.

NumPy and SciPy each bring a linear-algebra library, whose idle threads spin. Work that goes back and forth
between the two, as the exact observers' does, then takes up to twenty times as long as on one thread.
"""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401 (Its library must be loaded before it is looked for.)
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """``with one_thread():`` keeps linear algebra to one thread, and then puts the caller's limits back."""
    return _libraries().limit(limits=1, user_api="blas")
