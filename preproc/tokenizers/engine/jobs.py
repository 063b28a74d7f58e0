"""One call's rows, shared out as tasks that any thread may take, and their ids put together again."""

from preproc.tokenizers.engine.buffers import Buffer, as_bytes, as_ints, as_words, reserve
from preproc.tokenizers.engine.cache import Cache
from preproc.tokenizers.engine.compiling import inline, kernel, python_kernel
from preproc.tokenizers.engine.gather import Texts
from preproc.tokenizers.engine.machine import address_of, at, atomic_add, call_address, copy, load_pair, part
from preproc.tokenizers.engine.memory import Ints, Struct, Words
from preproc.tokenizers.engine.pipeline import Work
from preproc.tokenizers.engine.rows import Encoder
from preproc.tokenizers.engine.threads import Board, share

NO_LIMIT = 2**60
OUT_OF_MEMORY = -1

_ROW, _POSITION, _WORK, _FIRST, _LAST, _TASK = range(6)  # where a task starts, and where its ids are
_MIN_TASK, _MAX_TASK = 1024, 2**18
_TASKS_PER_THREAD = 16


class Job(Struct):
    texts: Texts
    works: Words  # the address of a `Work` for each thread
    tasks: Buffer
    row_ends: Buffer  # within the ids of the task that finishes the row
    next_task: Words
    run_tasks: int  # the address of that kernel
    encoder: Encoder
    cache: Cache
    limit: int
    tracks: int
    dense: Ints
    pad: int
    task_count: int
    bad_cut: int
    failed: int


@kernel
def encode(
    job: Job,
    encoder: Encoder,
    cache: Cache,
    limit: int,
    tracks: int,
    dense: Ints,
    pad: int,
    board: Board,
    threads: int,
) -> int:
    """Encodes the job's texts into `dense`, padded, or if that is empty for `collect`.

    Returns the ids to collect.
    """
    texts = job.texts
    job.encoder, job.cache, job.tracks = encoder, cache, tracks
    job.limit, job.dense, job.pad = limit, dense, pad
    size = texts.size + 1
    if threads > 1:
        size = min(max(size // (threads * _TASKS_PER_THREAD), _MIN_TASK), _MAX_TASK)
    if not reserve(job.row_ends, 8 * texts.rows) or not reserve(
        job.tasks, 8 * _TASK * (texts.size // size + 3)
    ):
        return OUT_OF_MEMORY
    cuts_rows = limit == NO_LIMIT and not tracks
    while True:
        job.task_count, job.next_task[0] = _plan(job, size, cuts_rows), 0
        job.bad_cut = job.failed = False
        share(board, min(threads, job.task_count), job.run_tasks, address_of(job), texts.size)
        if not job.bad_cut:
            break
        cuts_rows = False
    tasks, total = as_words(job.tasks), 0
    for task in range(0, _TASK * job.task_count, _TASK):
        total += tasks[task + _LAST] - tasks[task + _FIRST]
    return OUT_OF_MEMORY if job.failed else total


@inline
def _plan(job: Job, size: int, cuts_rows: bool) -> int:
    """Makes tasks of at least `size` bytes, and returns how many. One more marks the end."""
    text, offsets, rows = as_bytes(job.texts.data), as_words(job.texts.offsets), job.texts.rows
    tasks = as_words(job.tasks)
    count = row = position = 0
    while True:
        tasks[count * _TASK + _ROW], tasks[count * _TASK + _POSITION] = row, position
        if row == rows:
            return count
        count += 1
        position += size
        if position > offsets[rows]:
            row, position = rows, offsets[rows]
            continue
        while offsets[row + 1] < position:
            row += 1
        end = offsets[row + 1]
        if cuts_rows and end - position > size:
            while position < end and not job.encoder.cuts[load_pair(text, position - 1)]:
                position += 1
            if position < end:
                continue
        row, position = row + 1, end


@kernel
def run_tasks(job: Job, thread: int) -> int:
    """Takes tasks until none is left."""
    work, tasks = at(Work, job.works[thread]), as_words(job.tasks)
    work.pipeline, work.cache, work.tracks = job.encoder.pipeline, job.cache, job.tracks
    work.count, work.failed = 0, False
    while True:
        task = _TASK * atomic_add(job.next_task, 0, 1)
        if task >= _TASK * job.task_count:
            return 0
        first = work.count
        _run_task(job, work, part(tasks, task, task + 2 * _TASK))
        tasks[task + _WORK], tasks[task + _FIRST], tasks[task + _LAST] = address_of(work), first, work.count
        if work.failed:
            job.failed = True


@inline
def _run_task(job: Job, work: Work, task: Words) -> None:
    encoder, limit, dense = job.encoder, job.limit, job.dense
    text, offsets, row_ends = as_bytes(job.texts.data), as_words(job.texts.offsets), as_words(job.row_ends)
    start, task_first = task[_POSITION], work.count
    last_row, stop = task[_TASK + _ROW], task[_TASK + _POSITION]
    for row in range(task[_ROW], last_row + (stop > offsets[last_row])):
        end, first = min(offsets[row + 1], stop), work.count
        if work.tracks:
            work.words, work.enough = 0, NO_LIMIT
            call_address(encoder.encode_text, work, part(text, start, end), 1)
        else:
            fresh = start == offsets[row]
            solid = call_address(encoder.encode_row, encoder, work, text, start, end, fresh, limit)
            if row == last_row and not solid:
                job.bad_cut = True
        start, size = end, min(work.count - first, limit)
        if len(dense):
            found = part(as_ints(work.ids), first, first + size)
            write_padded(part(dense, row * limit, (row + 1) * limit), found, job.pad)
            size = 0
        work.count = first + size
        if row < last_row:
            row_ends[row] = work.count - task_first


@inline
def write_padded(out: Ints, ids: Ints, pad: int) -> None:
    copy(out, 0, ids)
    for index in range(len(ids), len(out)):
        out[index] = pad


@python_kernel
def collect(job: Job, ids: Ints, row_splits: Words) -> int:
    """Copies out what `encode` made."""
    tasks, row_ends, total = as_words(job.tasks), as_words(job.row_ends), 0
    row_splits[0] = 0
    for task in range(0, _TASK * job.task_count, _TASK):
        found = part(as_ints(at(Work, tasks[task + _WORK]).ids), tasks[task + _FIRST], tasks[task + _LAST])
        copy(ids, total, found)
        for row in range(tasks[task + _ROW], tasks[task + _TASK + _ROW]):
            row_splits[row + 1] = total + row_ends[row]
        total += len(found)
    return 0
