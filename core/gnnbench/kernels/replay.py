"""A small step's compiled loops, run again with none of the Python between them, which takes half its time.

The step must read the same arrays each time, though their numbers may change, and only its loops may compute.
torch is watched while it is recorded: a step in which torch computes anything is never replayed.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import reduce
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from gnnbench.kernels.device import Key, subkey
from gnnbench.kernels.threads import WITNESS, Loop

REPLAYED: ContextVar[int] = ContextVar("replayed", default=2**25)
"""The most bytes that a replayed step touches. They all stay allocated, and a larger step has little to gain."""

_IDLE = {"__get__", "__len__", "_set_grad_enabled", "data_ptr", "empty", "is_contiguous", "numel", "numpy"}
_VIEWS = {"__getitem__", "contiguous", "flatten", "unflatten", "view", "view_as"}


class Replay[Result]:
    """Call it with the same step each time. The result is the first one, whose tensors the loops write anew."""

    def __init__(self) -> None:
        self._recording: _Recording | None = None

    def __call__(self, step: Callable[[int], Result], key: int) -> Result:
        if (recording := self._recording) is None:
            with _Recording() as recording, WITNESS.set(recording.note):
                result = step(Key(key))
            self._recording = recording
            if recording.loops:
                self._result = result
            return result
        if not recording.loops:
            return step(key)
        for values, place, sites in recording.keys:
            values[place] = reduce(subkey, sites, key)
        for loop, count, parts, values in recording.loops:
            loop.launch(count, parts, values)
        return self._result


class _Recording(TorchFunctionMode):
    """It is left with no loops if they are not the whole step, or touch too much."""

    def __init__(self) -> None:
        super().__init__()
        self.loops: list[tuple[Loop, int, int, list[Any]]] = []
        self.keys: list[tuple[list[Any], int, tuple[int, ...]]] = []
        self._arrays: list[Any] = []
        self._sizes: dict[int, int] = {}
        self._spoiled = False

    def note(self, loop: Loop, count: int, parts: int, arguments: tuple, values: list[Any]) -> None:
        if self._spoiled:
            return
        self.loops.append((loop, count, parts, values))
        for place, argument in enumerate(arguments):
            if isinstance(argument, Key):
                self.keys.append((values, place, argument.sites))
            elif hasattr(argument, "nbytes"):
                self._arrays.append(argument)
                self._sizes[values[place]] = argument.nbytes
        if sum(self._sizes.values()) > REPLAYED.get():
            self._spoil()

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "")
        if name not in _IDLE and not (name in _VIEWS and _memory(result) == _memory(args[0])):
            self._spoil()
        return result

    def _spoil(self) -> None:
        self.loops, self.keys, self._arrays, self._spoiled = [], [], [], True


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
