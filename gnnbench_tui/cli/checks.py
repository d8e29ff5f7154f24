"""What `doctor` looks at. torch is tried in a process of its own, which a broken install may crash."""

import getpass
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from gnnbench import paths
from gnnbench.errors import missing_extra
from gnnbench.runs import gpus, limits
from gnnbench.runs.state import HOST
from gnnbench_tui.cli.formats import size

_EXTRAS = (
    ("chem", "rdkit", "Reading molecules"),
    ("search", "optuna", "Searching settings"),
    ("tensorboard", "tensorboard", "TensorBoard output"),
)


@dataclass(frozen=True)
class Check:
    subject: str
    verdict: Literal["ok", "note", "warning", "problem"]
    finding: str
    advice: str = ""


def check_machine() -> list[Check]:
    memory = limits.ram()
    room = f"{limits.usable_cores()} cores, {size(limits.free_memory())} free of {size(memory.total)}"
    return [
        Check(
            "Python",
            "ok",
            f"{platform.python_version()} on {HOST} ({platform.system()} {platform.machine()})",
        ),
        Check("CPU", "ok", room),
        *check_torch(probe_torch()),
        _check_folder("Runs", paths.runs_dir()),
        _check_folder("Cache", paths.cache_dir()),
        *_check_shared_data(),
        *check_logout(),
        *_check_extras(),
    ]


def probe_torch() -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "gnnbench.training.devices"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=180, check=False)
    except subprocess.TimeoutExpired:
        return {"error": "it did not answer in three minutes"}
    if done.returncode:
        return {"error": done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def check_torch(probe: dict[str, Any]) -> Iterator[Check]:
    if "error" in probe:
        yield Check(
            "torch",
            "problem",
            f"torch or numba does not run: {probe['error']}",
            "Install gnnbench again in a fresh environment.",
        )
        return
    build = f"built for CUDA {probe['cuda']}" if probe["cuda"] else "built without CUDA"
    yield Check("torch", "ok", f"{probe['torch']}, {build}; numba {probe['numba']} compiles")
    cards = gpus.read_gpus()
    for card in cards:
        name = f"{card.name or 'GPU'}, {size(card.free)} free of {size(card.total)}"
        if problem := probe["devices"][min(card.index, len(probe["devices"]) - 1)]:
            advice = install_advice(gpus.driver_cuda(), gpus.capability(card.index))
            yield Check(f"cuda:{card.index}", "problem", f"{name}: {problem}", advice)
        else:
            yield Check(f"cuda:{card.index}", "ok", f"{name}; a kernel ran")
    if cards and (problem := gpus.nvml_problem()):
        yield Check("NVML", "warning", f"{problem}. The cards' memory and load show as n/a.")
    if not cards and probe["devices"][0] is None:
        yield Check("GPU", "ok", "A kernel ran. With no NVIDIA driver, its memory and load show as n/a.")
    elif not cards:
        yield Check("GPU", "warning" if gpus.has_driver() else "note", f"{gpus.why_none()} Runs use the CPU.")


def install_advice(driver: tuple[int, int] | None, capability: tuple[int, int] | None) -> str:
    """CUDA 13 builds need a 580 driver and a Turing card; CUDA 12.6 builds reach back to Maxwell."""
    from importlib.metadata import requires

    if driver and driver < (12, 0):
        return "The NVIDIA driver is too old for torch 2.9. Ask for version 525 or later."
    if (driver and driver < (13, 0)) or (capability and capability < (7, 5)):
        build = "cu128" if capability and capability >= (10, 0) else "cu126"
    else:
        build = "cu130"
    wanted = next(need for need in requires("gnnbench-tui") or () if need.startswith(("torch<", "torch>")))
    line = f"pip install uv && uv pip install --reinstall-package torch --torch-backend {build} '{wanted}'"
    return f"Install the torch that fits this GPU and driver:\n  {line}"


def check_logout(root: Path = Path("/")) -> Iterator[Check]:
    """Drop-in files override logind.conf in the order of their names, wherever they lie."""
    folders = [root / place / "systemd" for place in ("usr/lib", "run", "etc")]
    drop_ins = {file.name: file for folder in folders for file in folder.glob("logind.conf.d/*.conf")}
    main = [file for folder in folders if (file := folder / "logind.conf").is_file()][-1:]
    text = "\n".join(
        file.read_text() for file in main + [drop_ins[name] for name in sorted(drop_ins)] if file.exists()
    )
    if not text:
        return
    settings = {key: value.split() for key, value in re.findall(r"(?m)^\s*(Kill\w+)\s*=(.*)$", text)}
    user = getpass.getuser()
    enabled = "".join(settings.get("KillUserProcesses", [])).lower() in ("yes", "true", "on", "1")
    chosen = user in only if (only := settings.get("KillOnlyUsers")) else enabled
    if chosen and user not in settings.get("KillExcludeUsers", ["root"]):
        advice = (
            "To keep runs past logout, start gnnbench outside the login session:\n"
            "  loginctl enable-linger && systemd-run --user --scope gnnbench"
        )
        yield Check("Logout", "warning", "logind's KillUserProcesses ends detached runs at logout.", advice)
    else:
        yield Check("Logout", "ok", "Detached runs outlast it.")


def _check_folder(subject: str, folder: Path) -> Check:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"gnnbench")
    except OSError as error:
        return Check(
            subject,
            "problem",
            f"{folder}: {error.strerror}",
            "Set GNNBENCH_HOME to a folder that you can write to.",
        )
    free = shutil.disk_usage(folder).free
    return Check(subject, "ok" if free > 2**30 else "warning", f"{folder}, {size(free)} free")


def _check_shared_data() -> Iterator[Check]:
    if folder := paths.shared_data_dir():
        if folder.is_dir():
            yield Check("Datasets", "ok", f"{folder} is read before any download.")
        else:
            yield Check("Datasets", "warning", f"GNNBENCH_DATA is {folder}, which is not a folder.")


def _check_extras() -> Iterator[Check]:
    for extra, module, purpose in _EXTRAS:
        if find_spec(module):
            yield Check(module, "ok", f"{purpose} is available.")
        else:
            yield Check(module, "note", str(missing_extra(extra, purpose)))
