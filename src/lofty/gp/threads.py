"""Keep linear algebra on one thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """On matrices this small, threads cost more than they save, and change the rounding."""
    # glibc gives freed memory back to the system until it has seen a larger block freed. Fetching the pages
    # of every temporary array again would add half to the time. This block is never touched.
    np.empty(30_000_000, dtype=np.uint8)
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit
