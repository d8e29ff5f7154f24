"""A stand-in for a GPU, which computes on the CPU and keeps track of where each tensor would lie.

As on a card, an operation refuses tensors from both sides, and numpy and the compiled loops cannot read the
card's. It says nothing of CUDA's own kernels, streams, memory or speed.
"""

import threading
from contextlib import contextmanager, nullcontext
from functools import wraps
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
CARD, HOST = torch.device("cuda:0"), torch.device("cpu")
_FACTORIES = "arange", "empty", "eye", "full", "ones", "rand", "randn", "sparse_csr_tensor", "tensor", "zeros"
_TAKE_BOTH = aten.copy_, aten.index, aten.index_put_, aten._index_put_impl_
_WAIT = aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten._unique2, aten.equal, aten.bincount
_inside = threading.local()
_waits = SimpleNamespace(mode="default")


def _storage(tensor):
    with torch._C._DisableTorchDispatch(), torch.no_grad():
        return (tensor if tensor.layout == torch.strided else tensor.crow_indices()).untyped_storage()


def _side(tensor):
    """None for what torch made for itself in the middle of an operation, which belongs to either."""
    return vars(_storage(tensor)).get("side", HOST)


def _on_card(tensor):
    return _side(tensor) == CARD


def _put(tensor, side):
    _storage(tensor).side = side
    return tensor


def _wait(what):
    if _waits.mode == "error":
        raise RuntimeError(f"{what} waits for the GPU")


class _Sides(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        out = function(*arguments, **(options or {}))
        given = [value for value in tree_leaves((arguments, options)) if isinstance(value, Tensor)]
        if getattr(_inside, "making", False):
            return out
        if any(map(_on_card, given)):
            side, name = CARD, function.overloadpacket
            if both := any(_side(tensor) == HOST and tensor.dim() for tensor in given):
                if name not in _TAKE_BOTH or (name is not aten.copy_ and not _on_card(given[0])):
                    raise RuntimeError(f"{function} was given tensors on both the GPU and the CPU")
                side = _side(given[0]) or CARD
            masks = name in _TAKE_BOTH[1:] and any(tensor.dtype == torch.bool for tensor in given[1:])
            unsized = name is aten.repeat_interleave and not (options or {}).get("output_size")
            if both or masks or unsized or name in _WAIT:
                _wait(function)
        elif not given:
            side = CARD if torch._C._current_graph_task_id() >= 0 and _waits.used else None
        else:
            side = HOST if HOST in map(_side, given) else None
        for value in tree_leaves(out):
            if isinstance(value, Tensor):
                _put(value, side)
        return out


@contextmanager
def _making():
    before, _inside.making = getattr(_inside, "making", False), True
    try:
        yield
    finally:
        _inside.making = before


def _factory(plain):
    @wraps(plain)
    def make(*arguments, device=None, pin_memory=False, **options):
        if device is not None and torch.device(device).type != "cuda":
            options["device"] = device
        on_card = device is not None and "device" not in options
        if on_card and plain.__name__ == "tensor":
            _wait("a copy from unpinned memory")
        with _making():
            made = plain(*arguments, **options)
            if on_card and made.layout == torch.sparse_csr and made.values().numel() > made.shape.numel():
                raise RuntimeError("cuSPARSE refuses a matrix with more entries than places")
        return _put(made, CARD if on_card else HOST)

    return make


def _to(tensor, *arguments, plain=Tensor.to, copy=False, **options):
    device, dtype, non_blocking, _ = torch._C._nn._parse_to(*arguments, **options)
    if device is not None and (device.type == "cuda") != _on_card(tensor):
        if not non_blocking:
            _wait("a blocking copy")
        _waits.used = True
        with _making():
            tensor = _put(tensor.clone(), CARD if device.type == "cuda" else HOST)
    return plain(tensor, dtype or tensor.dtype, copy=copy)


def _host_only(plain):
    def read(tensor, *arguments, **options):
        if _on_card(tensor):
            raise TypeError(f"{plain.__name__} of a tensor on the GPU")
        return plain(tensor, *arguments, **options)

    return read


@contextmanager
def pretend_gpu(monkeypatch):
    size, stream = 2**34, SimpleNamespace(wait_stream=lambda _: None)
    answers = {
        "is_available": True, "set_device": None, "synchronize": None, "reset_peak_memory_stats": None,
        "memory_allocated": 0, "max_memory_allocated": 0, "memory_reserved": 0, "mem_get_info": (size, size),
        "get_device_name": "pretended", "get_device_properties": SimpleNamespace(total_memory=size),
        "current_stream": stream, "Stream": stream, "stream": nullcontext(),
    }  # fmt: skip
    methods = {
        "device": property(lambda tensor: CARD if _on_card(tensor) else HOST),
        "is_cuda": property(_on_card),
        "is_cpu": property(lambda tensor: not _on_card(tensor)),
        "to": _to,
        "cpu": lambda tensor: _to(tensor, HOST),
        "tolist": lambda tensor, plain=Tensor.tolist: plain(_to(tensor, HOST)),
        "numpy": _host_only(Tensor.numpy),
        "data_ptr": _host_only(Tensor.data_ptr),
        "record_stream": lambda *_: None,
    }
    plain_run = threading.Thread.run

    def run(thread):
        with _Sides():
            plain_run(thread)

    _waits.used = False
    with _Sides():
        torch.ones(1).neg()  # The mode's first call imports what must not see the patches.
    with monkeypatch.context() as patch, _Sides():
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        for name, method in methods.items():
            patch.setattr(Tensor, name, method)
        for name in _FACTORIES:
            patch.setattr(torch, name, _factory(getattr(torch, name)))
        patch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: setattr(_waits, "mode", mode))
        patch.setattr(torch.cuda, "default_generators", (torch.default_generator,))
        patch.setattr(torch.backends.cuda, "is_built", lambda: True)
        patch.setattr(threading.Thread, "run", run)
        yield CARD
