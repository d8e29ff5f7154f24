"""Why a run failed, in plain words and with the next step."""

import errno
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

from gnnbench.errors import InputError, RunError, Stopped
from gnnbench.paths import home
from gnnbench.runs.folder import RunFolder, write_json
from gnnbench.runs.lines import last_bytes
from gnnbench.runs.processes import EXIT_STOPPED

_USE_LESS = (
    "Lower sampler.batch_size, sampler.fanout or model.hidden, or train on samples of the graph with "
    "sampler.kind=neighbor or cluster. `gnnbench plan` shows what fits."
)
# torch raises a bare RuntimeError for most of these.
_GPU_FULL = ("CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
_RAM_FULL = ("DefaultCPUAllocator", "std::bad_alloc", "Cannot allocate memory", "Out of Memory Error")
# safetensors and DuckDB wrap the system's error in their own.
_DISK_FULL = ("No space left on device", "Disk quota exceeded", "File too large")


@dataclass(frozen=True)
class Failure:
    message: str
    bad_input: bool = False


def machine_trouble(error: BaseException) -> str | None:
    """What the machine lacks and what to do about it, where that is the error's cause."""
    return _memory_trouble(error) or _disk_trouble(error)


def _memory_trouble(error: BaseException) -> str | None:
    text = str(error)
    if any(sign in text for sign in _GPU_FULL):
        return f"The GPU ran out of memory. {_USE_LESS}"
    if isinstance(error, MemoryError) or any(sign in text for sign in _RAM_FULL):
        return f"The machine ran out of memory. {_USE_LESS}"
    return None


def _disk_trouble(error: BaseException) -> str | None:
    if any(sign in str(error) for sign in _DISK_FULL):
        where = getattr(error, "filename", None) or home()
        return (
            f"The disk is full or over its quota at {where}. Make room, or set GNNBENCH_HOME to another disk."
        )
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return (
            f"Cannot use {error.filename or 'a file'}: {error.strerror}. Allow it, or set GNNBENCH_HOME to "
            "a folder that you can write to."
        )
    return None


def explain_error(error: BaseException, folder: RunFolder) -> Failure:
    if isinstance(error, InputError | RunError):
        return Failure(str(error), bad_input=isinstance(error, InputError))
    if trouble := _memory_trouble(error):
        return Failure(trouble)
    if trouble := _disk_trouble(error):
        return Failure(f"{trouble} {_go_on(folder)}")
    first_line = str(error).strip().partition("\n")[0][:300]
    return Failure(f"The trainer met an unexpected {type(error).__name__}: {first_line}\n{_see_log(folder)}")


def explain_and_log(error: BaseException, folder: RunFolder) -> Failure:
    """For a process whose stderr is the folder's log."""
    if not isinstance(error, InputError):
        with suppress(OSError):
            traceback.print_exception(error)
    return explain_error(error, folder)


def exit_status(work: Callable[[], object], folder: RunFolder) -> int:
    """Do a trainer's work. If it fails, leave the reason for the supervisor."""
    try:
        work()
    except Stopped:
        return EXIT_STOPPED
    except Exception as error:
        with suppress(OSError):
            folder.spare.unlink(missing_ok=True)
            failure = explain_and_log(error, folder)
            if not folder.failure.exists():  # Of several ranks, the first to fail knows the cause.
                write_json(folder.failure, asdict(failure))
        return 1
    return 0


def explain_exit(code: int, folder: RunFolder, *, kernel_killed: bool) -> Failure:
    """For a trainer that ended with no word of its own. A negative code is a signal."""
    if code == -signal.SIGKILL and kernel_killed:
        return Failure(f"The system ran out of memory and killed the trainer. {_USE_LESS}")
    if code == -signal.SIGKILL:
        return Failure(
            "The trainer was killed (SIGKILL): by a person, a scheduler or a limit on memory. "
            + _go_on(folder)
        )
    last_words = last_bytes(folder.log, 4096).decode(errors="replace").strip()
    if any(sign in last_words for sign in (*_RAM_FULL, "MemoryError")):
        return Failure(f"The machine ran out of memory. {_USE_LESS}")
    if code < 0:
        return Failure(
            f"The trainer crashed in native code ({signal.strsignal(-code)}). {_see_log(folder)} "
            f"`gnnbench doctor` checks the installation. {_go_on(folder)}"
        )
    last_line = last_words.rpartition("\n")[2][:300]
    return Failure(f"The trainer ended with status {code}. {last_line}\n{_see_log(folder)}")


def _go_on(folder: RunFolder) -> str:
    return f"Go on with: gnnbench resume {folder.id}"


def _see_log(folder: RunFolder) -> str:
    return f"The details are in {folder.log}."
