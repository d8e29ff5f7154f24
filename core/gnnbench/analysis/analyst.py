"""Analyses as calls that need no torch: a process beside the caller computes them, and stays warm."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from gnnbench.analysis.reports import DataFacts, Estimate, GradientQuality, Inspection
from gnnbench.config.facts import Facts
from gnnbench.config.schema import Config
from gnnbench.errors import InputError, RunError, Stopped
from gnnbench.progress import Progress, silent
from gnnbench.runs.processes import TRAINER_ENVIRONMENT

_Reply = tuple[str, Any]


class Analyst:
    """Each call blocks, on any thread. A newer call or `close` makes it raise Stopped at once."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[str] | None = None
        self._subject: object = None
        self._request = 0
        self._replies: SimpleQueue[_Reply] = SimpleQueue()

    def facts(self, config: Config, progress: Progress = silent) -> Facts:
        """Of files, which have to be read before their defaults and conflicts are known."""
        return self._ask("facts", config, progress, DataFacts.model_validate)[0].facts

    def inspect(self, config: Config, progress: Progress = silent) -> Inspection:
        return self._ask("inspect", config, progress, Inspection.model_validate)[0]

    def estimate(self, config: Config, progress: Progress = silent) -> Estimate:
        """For the config's own strategy, or the one that `auto` comes to."""
        return self._ask("estimate", config, progress, Estimate.model_validate)[0]

    def plan(self, config: Config, progress: Progress = silent) -> list[Estimate]:
        return self._ask("plan", config, progress, Estimate.model_validate)

    def gradients(self, config: Config, progress: Progress = silent) -> list[GradientQuality]:
        return self._ask("gradients", config, progress, GradientQuality.model_validate)

    def close(self) -> None:
        with self._lock:
            self._replies.put(("stopped", None))
            process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(BrokenPipeError):
                _pipe(process.stdin).close()

    def _ask(self, job: str, config: Config, progress: Progress, parse: Callable[[Any], Any]) -> list[Any]:
        # An estimate starts from what its process holds, so that must have done no other kind of work.
        subject = config.data, job in ("plan", "estimate")
        with self._lock:
            if self._process is None or subject != self._subject:
                self._start(subject)
            replies = self._send({"job": job, "settings": config.as_dict()})
        while True:
            match replies.get():
                case "progress", stage:
                    progress(*stage)
                case "done", records:
                    return [parse(record) for record in records]
                case "refused", message:
                    raise InputError(message)
                case "failed", message:
                    raise RunError(message)
                case _:
                    raise Stopped

    def _start(self, subject: object) -> None:
        self.close()
        self._subject = subject
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gnnbench.analysis"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=TRAINER_ENVIRONMENT | dict(os.environ),
            text=True,
            process_group=0,
        )
        threading.Thread(target=self._listen, args=[self._process], daemon=True).start()

    def _send(self, request: dict[str, Any]) -> SimpleQueue[_Reply]:
        self._replies.put(("stopped", None))
        self._request, self._replies = self._request + 1, SimpleQueue()
        if self._process:
            with suppress(BrokenPipeError):  # `_listen` reports the process's end.
                print(json.dumps([self._request, request]), file=_pipe(self._process.stdin), flush=True)
        return self._replies

    def _listen(self, process: subprocess.Popen[str]) -> None:
        with _pipe(process.stdout) as lines:
            for line in lines:
                with self._lock, suppress(ValueError):  # A killed process may leave half a line.
                    request, kind, content = json.loads(line)
                    if request == self._request:
                        self._replies.put((kind, content))
        code = process.wait()
        with self._lock:
            if process is self._process:
                cause = "was killed, perhaps for memory" if code == -9 else f"ended with status {code}"
                self._replies.put(("failed", f"The analysis {cause}. `gnnbench doctor` checks this machine."))
                self.close()


def _pipe(stream: IO[str] | None) -> IO[str]:
    assert stream is not None
    return stream
