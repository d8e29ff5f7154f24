"""GPUs at the Python boundary of the CUDA driver and NVML, and control groups as trees of files."""

import ctypes
import os
import subprocess
import sys
import uuid
from types import SimpleNamespace

import psutil
import pynvml
import pytest

from gnnbench.errors import InputError, RunError
from gnnbench.runs import gpus, limits
from gnnbench.runs.failures import explain_error, explain_exit
from gnnbench.runs.queue import Place, candidates
from gnnbench.runs.telemetry import read_machine, take_sample
from tests.runs.driving import new_run

GIB = 2**30
A, B, C = (str(uuid.UUID(int=n << 64)) for n in (1, 2, 3))
CARDS = {f"GPU-{A}": ("T4", 10 * GIB), f"GPU-{B}": ("A100", 1 * GIB), f"MIG-{C}": ("H100 MIG", 5 * GIB)}


def refuse(code):
    def query(*_):
        raise pynvml.NVMLError(code)

    return query


@pytest.fixture
def server(monkeypatch):
    """Call it with the UUIDs that CUDA shows, in CUDA's order. NVML always knows all of CARDS."""
    shown = []

    def write(pointer, value):
        pointer.contents.value = value

    driver = SimpleNamespace(
        cuInit=lambda flags: 0 if shown else 100,
        cuDeviceGetCount=lambda count: write(count, len(shown)),
        cuDeviceGet=write,
        cuDeviceGetUuid_v2=lambda raw, device: setattr(raw, "raw", uuid.UUID(shown[device.value]).bytes),
    )

    def whole_card(answer):
        return lambda handle, *_: refuse(pynvml.NVML_ERROR_NO_PERMISSION)() if "MIG" in handle else answer

    queries = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": lambda key: (
            key if key in CARDS else refuse(pynvml.NVML_ERROR_NOT_FOUND)()
        ),
        "nvmlDeviceGetName": lambda handle: CARDS[handle][0],
        "nvmlDeviceGetMemoryInfo": lambda handle: SimpleNamespace(used=CARDS[handle][1], total=16 * GIB),
        "nvmlDeviceGetUtilizationRates": whole_card(SimpleNamespace(gpu=90)),
        "nvmlDeviceGetTemperature": whole_card(60),
        "nvmlDeviceGetComputeRunningProcesses": whole_card([SimpleNamespace(pid=4, usedGpuMemory=None)]),
    }
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    for name, query in queries.items():
        monkeypatch.setattr(pynvml, name, query)

    def show(*uuids):
        shown[:] = uuids
        gpus.cuda_uuids.cache_clear()
        gpus.nvml_problem.cache_clear()

    yield show
    show()


def test_readings_follow_the_devices_that_cuda_shows_in_cudas_order(server):
    server(B, A)
    cards = read_machine().gpus
    assert [(card.index, card.name, card.free) for card in cards] == [
        (0, "A100", 15 * GIB),
        (1, "T4", 6 * GIB),
    ]
    assert cards[0].occupants == (gpus.Occupant(4, None),)
    assert take_sample(psutil.Process(), "cuda:1").gpu_used == 10 * GIB
    assert take_sample(psutil.Process(), "cpu").gpu_used is None


def test_under_mig_the_refused_readings_are_missing_and_the_rest_are_there(server):
    server(C)
    assert gpus.read_gpus() == [gpus.Gpu(0, C, "H100 MIG", used=5 * GIB, total=16 * GIB)]


def test_without_nvml_a_gpu_is_still_listed_and_used(server, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", refuse(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    server(A)
    assert gpus.read_gpus() == [gpus.Gpu(0, A)]
    place = Place("run", candidates("auto"))
    assert place.advance()[0].name == "cuda:0"
    place.leave()


def test_a_gpu_that_is_not_there_is_refused_and_not_swapped_for_the_cpu(server):
    server(A)
    with pytest.raises(InputError, match="the GPUs here are cuda:0"):
        candidates("cuda:1")
    server()
    assert read_machine().gpus == []
    with pytest.raises(InputError, match='to "cpu" or "auto"'):
        candidates("cuda")


def test_a_run_on_two_gpus_takes_both_or_neither_and_is_not_overtaken(server):
    server(A, B)
    one = Place("one", candidates("auto"))
    one.advance()
    both, late = Place("both", candidates("auto", 2), 2), Place("late", candidates("auto"))
    assert (both.advance(), both.waiting_for) == ([], "Waiting for 2 GPUs, in use by one.")
    assert late.advance() == []
    one.leave()
    assert {device.name for device in both.advance()} == {"cuda:0", "cuda:1"}
    both.leave()
    assert late.advance()
    late.leave()
    with pytest.raises(InputError, match="shows 2"):
        candidates("auto", 3)


def test_runs_take_the_freest_gpu_one_each_and_wait_only_for_those_they_want(server):
    server(A, B)
    one, pinned, two, three = (
        Place(name, candidates(device))
        for name, device in (("one", "auto"), ("pinned", "cuda:1"), ("two", "auto"), ("three", "cuda"))
    )
    assert two.advance() == []
    assert one.advance()[0].name == "cuda:1"
    assert (pinned.advance(), pinned.waiting_for) == ([], "Waiting for cuda:1, in use by one.")
    assert two.advance()[0].name == "cuda:0"
    one.leave()
    assert three.advance() == []
    assert pinned.advance()[0].name == "cuda:1"

    server(B)  # Another shell, whose CUDA_VISIBLE_DEVICES makes the same card cuda:0.
    three.leave()
    other = Place("other", candidates("cuda:0"))
    assert (other.advance(), other.waiting_for) == ([], "Waiting for cuda:0, in use by pinned.")
    for place in (pinned, two, other):
        place.leave()


VERSION_2 = {
    "proc/self/cgroup": "0::/slurm/job/step",
    "sys/fs/cgroup/slurm/job/step/memory.max": "max",
    "sys/fs/cgroup/slurm/job/step/cpu.max": "max 100000",
    "sys/fs/cgroup/slurm/job/memory.max": "1000",
    "sys/fs/cgroup/slurm/job/memory.current": "900",
    "sys/fs/cgroup/slurm/job/memory.stat": "anon 600\nactive_file 100\ninactive_file 200",
    "sys/fs/cgroup/slurm/cpu.max": "250000 100000",
}
# In a container the group's own folder is mounted at the top, under none of its name.
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "900",
    "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "250000",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1])
def test_a_control_group_limits_memory_and_cores(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    assert (limits.ram(), limits.free_memory(), limits.usable_cores()) == (limits.Ram(1000, 400), 400, 3)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {5, 9})
    assert limits.usable_cores() == 2


def test_errors_of_torch_and_the_kernel_are_put_in_plain_words():
    import torch

    folder = new_run()
    with pytest.raises(RuntimeError) as refusal:
        torch.empty(2**60, dtype=torch.uint8)
    assert explain_error(refusal.value, folder).message.startswith("The machine ran out of memory")
    card_full = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB.")
    assert explain_error(card_full, folder).message.startswith("The GPU ran out of memory")
    assert "ran out of memory" in explain_exit(-9, folder, kernel_killed=True).message
    assert "ran out of memory" not in explain_exit(-9, folder, kernel_killed=False).message
    assert explain_error(InputError("bad"), folder).bad_input
    assert not explain_error(RunError("diverged"), folder).bad_input


def test_torch_loads_without_its_shape_rules_and_pyg_brings_them():
    script = """
import sys
from gnnbench.runs.libraries import loading_libraries
with loading_libraries():
    import gnnbench.training.execute
assert "torch._refs" not in sys.modules
import torch, torch_geometric
assert torch._meta_registrations.meta_table
"""
    subprocess.run([sys.executable, "-c", script], check=True)
