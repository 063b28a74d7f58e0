"""The lock under which tokenizers import, compile and build their forms."""

import os
import threading

building = threading.RLock()

# A fork waits for a build to end. A child that began in the middle of one would inherit the locks of Numba
# and of the import system, held by a thread that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=building.acquire, after_in_parent=building.release, after_in_child=building.release
    )
