"""Fuzzers for atheris. Run them with Numba checking every index, and libFuzzer's options:

NUMBA_BOUNDSCHECK=1 python -m fuzz.readers -max_total_time=600 -rss_limit_mb=3000
NUMBA_BOUNDSCHECK=1 python -m fuzz.kernels -max_total_time=600 -rss_limit_mb=3000
"""

import hashlib
import os
import sys
import traceback


def run(test_one_input):
    import atheris

    def fail(unraisable):
        """An error in a kernel that another kernel called cannot be raised."""
        traceback.print_exception(unraisable.exc_value)
        os.abort()

    def with_data(raw):
        # Choices are read from the end. When a short input runs out, they go on at random, not as zeros.
        test_one_input(atheris.FuzzedDataProvider(hashlib.shake_128(raw).digest(400) + raw))

    sys.unraisablehook = fail
    atheris.Setup(sys.argv, with_data)
    atheris.Fuzz()
