"""Process-wide settings for commands and workers."""

import atexit
import ctypes
import gc
import os
import sys

_BULK_NICENESS = 10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune() -> None:
    """Limits BLAS threads and tunes memory management. Call it before numpy is imported."""
    # Parallelism comes from processes. BLAS threads would compete with them, and spin between small products.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    gc.set_threshold(1_500_000)  # well above the objects of a scored page, which have no cycles
    atexit.register(gc.freeze)  # or the interpreter would search all objects for cycles, several times, as it ends
    # glibc would give each large array back to the kernel, and the next would then cost a page fault for every 4 KB.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def yield_processor() -> None:
    """Lowers this thread's priority, so that bulk work gives way to live scoring."""
    os.nice(max(_BULK_NICENESS - os.nice(0), 0))
