"""What answers an `Analyst`. It reads [number, request] lines and writes [number, kind, content] lines.

A request ends the one before it at its next report of progress. The process ends when its input does.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

import torch

from gnnbench.analysis.gradients import compare_gradients
from gnnbench.analysis.plan import Planner
from gnnbench.analysis.reports import DataFacts
from gnnbench.config.conflicts import check
from gnnbench.config.schema import Config
from gnnbench.errors import InputError, Stopped
from gnnbench.runs.events import Record
from gnnbench.runs.failures import machine_trouble
from gnnbench.runs.gpus import read_gpus
from gnnbench.tasks.build import facts_for
from gnnbench.training.assembly import Assembly
from gnnbench.training.devices import cuda_problem, set_up_device
from gnnbench.training.experiment import load_source, prepare
from gnnbench.training.miniature import Variant, scene_settings

_PROGRESS_SECONDS = 0.1


class Worker:
    def __init__(self) -> None:
        self._requests: SimpleQueue[tuple[int, dict[str, Any]]] = SimpleQueue()
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # What a library prints must not come between the replies.
        self._number, self._said = 0, ("", 0.0)
        self._planner: Planner | None = None
        self._subject: object = None

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            self._number, request = self._requests.get()
            if not self._requests.empty():
                continue
            try:
                records = self._answer(request["job"], Config.model_validate(request["settings"]))
                self._reply("done", [record.model_dump(mode="json") for record in records])
            except Stopped:
                pass
            except InputError as error:
                self._reply("refused", str(error))
            except Exception as error:
                self._planner = None
                cause = str(error).strip().partition("\n")[0][:300]
                unexpected = f"The analysis met an unexpected {type(error).__name__}: {cause}"
                self._reply("failed", machine_trouble(error) or unexpected)

    def _answer(self, job: str, asked: Config) -> Sequence[Record]:
        if job == "facts":
            return [DataFacts(facts=facts_for(asked, load_source(asked, self._progress)))]
        planner = self._planner_for(asked, torch.device("cpu") if job == "inspect" else _device(asked))
        match job:
            case "inspect":
                from gnnbench.analysis.inspection import inspect

                return [inspect(Variant(planner.forecaster.base, planner.forecaster.resolved(asked)))]
            case "gradients":
                return compare_gradients(asked, planner.forecaster)
            case "plan":
                return planner.plan(asked)
        return [planner.estimate(asked)]

    def _planner_for(self, asked: Config, device: torch.device) -> Planner:
        """The last one, if it has the split and the scenes that this config needs."""
        cores = set_up_device(asked.train, device)
        if self._planner:
            base = self._planner.forecaster.base
            check(asked, facts_for(asked, base.experiment.source))
            if _subject(asked, device) == self._subject:
                config = self._planner.forecaster.resolved(asked)
                if scene_settings(config) == scene_settings(base.config):
                    return self._planner
            del base
        self._planner = None
        experiment = prepare(asked, load_source(asked, self._progress), self._progress)
        self._subject = _subject(asked, device)
        self._planner = Planner(Assembly(experiment, *experiment.repeats[0], device, self._progress), cores)
        return self._planner

    def _progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if not self._requests.empty():
            raise Stopped
        if stage != self._said[0] or time.monotonic() > self._said[1] + _PROGRESS_SECONDS:
            self._said = stage, time.monotonic()
            self._reply("progress", (stage, int(done), int(total)))

    def _reply(self, kind: str, content: object) -> None:
        print(json.dumps([self._number, kind, content]), file=self._replies, flush=True)

    def _listen(self) -> None:
        for line in sys.stdin:
            self._requests.put(json.loads(line))
        os._exit(0)


def _subject(asked: Config, device: torch.device) -> object:
    settings = asked.as_dict()
    return [settings.get(name) for name in ("data", "task", "split", "train")], device


def _device(asked: Config) -> torch.device:
    """Where a run would train: of several GPUs, on the freest."""
    wanted = asked.train.device
    if wanted == "cpu":
        return torch.device("cpu")
    freest = max(read_gpus(), key=lambda gpu: gpu.free or 0, default=None)
    gpu = wanted if ":" in wanted else f"cuda:{freest.index if freest else 0}"
    if (problem := cuda_problem(gpu)) and wanted != "auto":
        raise InputError(f'train.device is "{wanted}", but torch cannot use it: {problem}.')
    return torch.device("cpu" if problem else gpu)
