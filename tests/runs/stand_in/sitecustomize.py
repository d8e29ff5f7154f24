"""On a trainer's PYTHONPATH, this swaps the training for a script, so that process tests need no torch.

The script trains an epoch every 10 ms for as long as `train.epochs` allows, or until a file named `finish`
appears in the run folder. STAND_IN_FAULT holds a statement to run at the third epoch.
"""

import os
import sys
import time
import types


def train_folder(folder, reporter, device):
    from gnnbench.errors import Stopped
    from gnnbench.runs import events

    epochs = folder.manifest().settings["train"]["epochs"]
    data = events.DataSize(nodes=34, edges=156, graphs=1, features=34)
    facts = {"data": data, "task": "node", "sampler": "full", "metric": "accuracy", "device": device}
    repeat = {"repeat": 0, "seed": 0, "fold": 0, "preparation_seconds": 0}
    reporter.emit(events.Started(**facts, repeats=1, epochs=epochs))
    reporter.emit(events.RepeatStarted(**repeat, steps=1, parameters=1, parts={}))
    epoch = int(folder.checkpoint.read_text()) if folder.checkpoint.exists() else 0
    while epoch < epochs and not (folder.path / "finish").exists():
        if reporter.should_stop():
            folder.checkpoint.write_text(str(epoch))
            reporter.close()
            raise Stopped
        epoch += 1
        if epoch == 3:
            reporter.flush()
            exec(os.environ.get("STAND_IN_FAULT", ""))
        time.sleep(0.01)
        reporter.epoch(events.Epoch(repeat=0, epoch=epoch, elapsed=epoch / 100, loss=1 / epoch, lr=0.1))
    reporter.close()
    scores = {"accuracy": events.Spread(mean=0.75, std=0)}
    costs = {"seconds_per_epoch": 0.01, "preparation_seconds": 0, "peak_memory_bytes": 1}
    result = events.Result(run=folder.id, val=scores, test=scores, repeats=[], **facts, **costs)
    folder.result.write_text(result.model_dump_json())


if "gnnbench.training" in sys.orig_argv:
    module = sys.modules["gnnbench.training.execute"] = types.ModuleType("gnnbench.training.execute")
    module.train_folder = train_folder
