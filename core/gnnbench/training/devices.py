"""Checking and setting up a device. As a program, it prints what `gnnbench doctor` needs."""

import json
import os

import numpy as np
import torch

from gnnbench.config.schema import Train
from gnnbench.errors import InputError
from gnnbench.kernels.threads import set_threads
from gnnbench.runs import gpus
from gnnbench.runs.events import Note
from gnnbench.runs.limits import usable_cores
from gnnbench.runs.reporter import Reporter


def cuda_problem(device: str) -> str | None:
    """Launch a kernel: torch calls a card available even when it has no code for it."""
    if not torch.backends.cuda.is_built():
        return "this torch is built without CUDA"
    try:
        torch.ones(8, device=device).sum().item()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


def usable_device(device: str, wanted: str, reporter: Reporter) -> str:
    """`device` as "cpu" or "cuda:N". Only `wanted = "auto"` may fall back to the CPU, and it says so."""
    if device == "cpu":
        return device
    gpu = device if ":" in device else "cuda:0"
    if (problem := cuda_problem(gpu)) is None:
        return gpu
    if "out of memory" in problem:
        raise InputError(f"Other programs have filled {gpu}. Wait for them, or choose another train.device.")
    advice = f"{problem}. `gnnbench doctor` says how to put that right."
    if wanted != "auto":
        raise InputError(f'train.device is "{wanted}", but torch cannot use it: {advice}')
    if gpus.has_driver():
        reporter.emit(Note(text=f"Training on the CPU, as torch cannot use the GPU: {advice}", warning=True))
    return "cpu"


def set_up_device(train: Train, device: torch.device, sharers: int = 1) -> int:
    """Returns the number of cores to use, when `sharers` processes have the machine between them."""
    cores = train.threads or max(usable_cores() // sharers, 1)
    set_threads(train.threads or min(cores, torch.get_num_threads()))
    # glibc keeps freed blocks no larger than the largest that it has seen, up to 32 MiB. Others fault anew.
    np.empty(31 * 2**20, np.uint8)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.reset_peak_memory_stats(device)
        if train.deterministic:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True)
    return cores


def _probe() -> dict[str, object]:
    from gnnbench.jit import numba, random_bits

    random_bits(0, 0)
    torch.from_numpy(np.eye(2)).matrix_power(2)
    problems = [cuda_problem(f"cuda:{index}") for index in range(max(torch.cuda.device_count(), 1))]
    return {
        "torch": torch.__version__,
        "cuda": torch.version.cuda,
        "numba": numba.__version__,
        "devices": problems,
    }


if __name__ == "__main__":
    print(json.dumps(_probe()))
