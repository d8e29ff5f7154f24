"""Loading torch quickly, in a process that is ours alone."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_SHAPE_RULES = "torch._meta_registrations"


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Import torch, and then what the block imports.

    That makes a great many objects and no garbage, so the collector never looks at them. A quarter of torch's
    time and 20 MB go to the shape rules of `torch.compile` and the meta device, which wait until they are needed.
    """
    gc.disable()
    try:
        if "torch" not in sys.modules:
            sys.modules[_SHAPE_RULES] = ModuleType(_SHAPE_RULES)
            try:
                vars(import_module("torch")).pop("_meta_registrations", None)
            finally:
                del sys.modules[_SHAPE_RULES]
            sys.meta_path.insert(0, _RulesFirst())
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_shape_rules() -> None:
    import_module(_SHAPE_RULES)


class _RulesFirst:
    """torch's compiler, which PyG imports, runs into a circular import unless the rules came before it."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("torch_geometric", "torch._dynamo", "torch._inductor", "torch._export"):
            load_shape_rules()
