"""A home on a real file system that is full or read-only. Each is mounted where only the test can see it."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

GNNBENCH = f"{shlex.quote(sys.executable)} -m gnnbench_tui"
TRAIN = f"{GNNBENCH} --preset demo --set train.epochs=3 --set sampler.kind=sgc --set model.layer=mlp --json"


@pytest.fixture
def on_disk(home):
    def run(size, script):
        mount = f'mount -t tmpfs -o size={size} tmpfs "$GNNBENCH_HOME"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", f"{mount} && {{ {script}; }}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=200)
        assert "Traceback" not in done.stderr
        return done

    home.mkdir()
    if not shutil.which("unshare") or run("4k", "true").returncode:
        pytest.skip("needs to mount a file system in a namespace")
    return run


def remount(options):
    return f'mount -o remount,{options} "$GNNBENCH_HOME"'


# The first is full while the dataset is cached, and the second while the propagated features are.
@pytest.mark.parametrize("size", ["600k", "1500k"])
def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(on_disk, size):
    done = on_disk(
        size, f"! {TRAIN} >&2 && {remount('size=50m')} && {GNNBENCH} resume last --json && {TRAIN}"
    )
    assert "The disk is full" in " ".join(done.stderr.split())
    resumed, fresh = map(json.loads, done.stdout.splitlines())
    assert resumed["test"] == fresh["test"]


def test_a_read_only_home_still_predicts_and_says_what_to_set_for_the_rest(on_disk):
    script = f"{TRAIN} >&2 && {remount('ro')} && {GNNBENCH} predict last --json && ! {TRAIN}"
    done = on_disk("50m", f"{script} && ! {GNNBENCH} inspect --set data.name=karate")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["rows"] == 5000
    assert " ".join(done.stderr.split()).count("GNNBENCH_HOME to a folder that you can write to") == 2


def test_compiled_kernels_are_kept_in_the_home_and_not_beside_the_package(home):
    code = "from gnnbench.jit import random_bits; random_bits(0, 0)"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert list((home / "cache/numba").rglob("*random_bits*.nbc"))
