"""The memory of any config on one dataset and split: the cost model that `auto` and `plan` share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from gnnbench.config.defaults import resolve
from gnnbench.config.samplers import SaintSampler
from gnnbench.config.schema import Config
from gnnbench.tasks.build import facts_for
from gnnbench.training.allocations import counting, free_bytes
from gnnbench.training.assembly import Assembly, Scene
from gnnbench.training.bounds import obstacle
from gnnbench.training.miniature import Variant, scene_settings
from gnnbench.training.rehearsal import Rehearsal, Scoring, rehearse_scoring
from gnnbench.training.transfer import inherit_architecture


@dataclass(frozen=True)
class Forecast:
    scenes: int
    """Bytes of the message graphs and features, which this process now holds too."""
    working: int
    """The most bytes that the run holds beside them."""
    free: int
    rehearsal: Rehearsal | None = None
    obstacle: str = ""
    """What kept the run from being rehearsed. `working` is then that alone."""


class Forecaster:
    def __init__(self, base: Assembly, cores: int) -> None:
        self.base, self._cores = base, cores
        self._scoring: dict[str, Scoring] = {}
        self._inputs: WeakKeyDictionary[Scene, float] = WeakKeyDictionary()

    def resolved(self, asked: Config) -> Config:
        """With its defaults, for a config whose data, task and split are those of `base`."""
        experiment = self.base.experiment
        config = resolve(inherit_architecture(asked), facts_for(asked, experiment.source))
        return config.model_copy(update={"task": experiment.config.task})

    def forecast(self, config: Config) -> Forecast:
        if isinstance(config.sampler, SaintSampler):  # Its normalisation is slow, and changes no size.
            config = config.model_copy(update={"sampler": config.sampler.model_copy(update={"coverage": 1})})
        assembly = Variant(self.base, config)
        device = assembly.device
        if found := obstacle(assembly, free := free_bytes(device)):
            return Forecast(0, found[1], free, obstacle=f"{found[0]} takes more than is free.")
        scenes = sum(map(self._scene_bytes, {assembly.scene(part.scope) for part in assembly.parts}))
        forecast = Forecast(scenes, 0, free := free_bytes(device))
        rehearsal = Rehearsal(assembly, self._cores, free)
        if not rehearsal.batches:
            return replace(forecast, obstacle="Its batches hold no training example.")
        key = repr((config.model, config.train.precision, scene_settings(config)))
        if key not in self._scoring:
            self._scoring[key] = rehearse_scoring(assembly, free)
        return replace(forecast, working=rehearsal.working_bytes(self._scoring[key]), rehearsal=rehearsal)

    def _scene_bytes(self, scene: Scene) -> int:
        if scene not in self._inputs:
            with counting(scene.device) as usage:
                _ = scene.inputs
            self._inputs[scene] = usage.kept
        on_host = sum(array.nbytes for array in scene_arrays(scene)) if scene.device.type == "cpu" else 0
        return int(self._inputs[scene] + on_host)


def scene_arrays(scene: Scene) -> Iterator[np.ndarray]:
    view = scene.view
    x = [view.x] if isinstance(view.x, np.ndarray) else [view.x.data, view.x.indices, view.x.indptr]
    graph = view.graph
    arrays = *x, view.edge_x, view.position, graph.indptr, graph.indices, graph.weight, graph.edge_ids
    return (array for array in arrays if array is not None)
