"""Telling a data-loading worker process, which must leave TensorFlow and JAX alone, from a main process."""

import os
import sys
from types import FrameType

_inherited: set[str] = set()
_parents_frames: set[FrameType] = set()


def _note_fork() -> None:
    _inherited.update({"tensorflow", "jax"} & sys.modules.keys())
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        _parents_frames.add(frame)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def inherited_by_fork(framework: str) -> bool:
    """Whether this process was forked from one that had `framework` loaded, but not that one's threads."""
    return framework in _inherited


def predates_fork(frame: FrameType) -> bool:
    """Whether `frame` is a call that the parent process was in when it forked this one."""
    return frame in _parents_frames


def keeps_away_from(framework: str) -> bool:
    """Whether this process loads data for another, so that it must not start TensorFlow or JAX."""
    if _inherited:
        return True
    # The pools of torch, Grain, Keras and datasets all run daemons.
    for name in ("multiprocessing", "multiprocess"):
        if (module := sys.modules.get(name)) and module.current_process().daemon:
            return True
    # A Ray worker that trains has loaded its framework, and one that maps batches has not.
    ray = sys.modules.get("ray")
    if framework in sys.modules or ray is None or not ray.is_initialized():
        return False
    return ray.get_runtime_context().worker.mode == ray.WORKER_MODE
