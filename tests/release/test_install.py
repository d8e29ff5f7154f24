"""The built wheel and a git URL, each installed outside the checkout. Only the dependencies are borrowed."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for name in "core", "gnnbench_tui", "presets":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (site,) = environment.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if request.param == "wheel":
        wanted = source / run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source).strip()
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
            run("git", *words.split(), cwd=source)
        wanted = f"git+{source.as_uri()}"
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile"
    run(environment / "bin/python", "-m", "pip", "install", *flags, wanted)
    shutil.rmtree(source)
    assert (site / "gnnbench/presets/demo.toml").exists()
    return environment / "bin/gnnbench"


def test_an_install_works_from_a_folder_with_its_own_core_and_random(command, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "work/core").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    for name in "core/__init__.py", "random.py":
        Path(name).write_text("raise SystemExit('the working folder was imported')")
    result = json.loads(run(command, "--preset", "demo", "--set", "train.epochs=20", "--json"))
    assert result["test"]["accuracy"]["mean"] > 0.5

    terminal, far_end = pty.openpty()
    with subprocess.Popen(command, stdin=far_end, stdout=far_end, stderr=far_end) as workbench:
        seen = b""
        while b"Set-up" not in seen and select.select([terminal], [], [], 60)[0]:
            seen += os.read(terminal, 2**16)
        workbench.kill()
    os.close(terminal)
    os.close(far_end)
    assert b"Set-up" in seen
