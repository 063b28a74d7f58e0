"""Telling a data-loading worker process, which must leave TensorFlow and JAX alone, from a main process."""

import os
import sys

_inherited: set[str] = set()


def _note_fork() -> None:
    _inherited.update({"tensorflow", "jax"} & sys.modules.keys())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def inherited_by_fork(framework: str) -> bool:
    """Whether this process was forked from one that had `framework` loaded. Its threads did not come along."""
    return framework in _inherited


def in_data_worker() -> bool:
    """Whether this process loads data for another. The pools of torch, Grain and Keras all run daemons."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(_inherited) or (multiprocessing is not None and multiprocessing.current_process().daemon)
