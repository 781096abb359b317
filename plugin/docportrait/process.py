"""Process-wide settings for commands and workers."""

import atexit
import gc
import os

_BULK_NICENESS = 10


def tune() -> None:
    """Limits BLAS threads and tunes garbage collection. Call it before numpy is imported."""
    # Parallelism comes from processes. BLAS threads would compete with them, and spin between small products.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    gc.set_threshold(500_000)  # a page of records is about half as many objects, all without cycles
    atexit.register(gc.freeze)  # or the interpreter would search all objects for cycles, several times, as it ends


def yield_processor() -> None:
    """Lowers this thread's priority, so that bulk work gives way to live scoring."""
    os.nice(max(_BULK_NICENESS - os.nice(0), 0))
