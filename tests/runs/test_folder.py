import json
import os
import subprocess
import sys
import time

import pytest

from gnnbench.config.schema import Config
from gnnbench.errors import InputError
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder, create_run, find_run
from gnnbench.runs.history import list_runs
from gnnbench.runs.state import HEARTBEAT_TIMEOUT, State, read_state, write_state
from tests.runs.driving import new_run


def renamed(folder, name):
    return RunFolder(folder.path.rename(folder.path.with_name(name)))


def test_a_run_is_found_by_id_prefix_path_or_as_the_last():
    older, newer = renamed(new_run(), "zebra123"), renamed(new_run(), "zen45678")
    assert find_run("zebra123") == find_run("ZEB") == find_run(str(older.path)) == older
    assert find_run("last") == newer
    with pytest.raises(InputError, match="starts 2 runs"):
        find_run("ze")
    with pytest.raises(InputError, match='Did you mean "zebra123"'):
        find_run("zebar123")


def test_an_empty_or_foreign_reference_never_names_a_run(tmp_path):
    new_run()
    (tmp_path / "run.json").write_text('{"made": "by another program"}')
    for ref in ("", ".", "..", "../", str(tmp_path)):
        with pytest.raises(InputError):
            find_run(ref)


def test_a_stored_config_keeps_which_keys_were_set_and_works_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = create_run(Config.model_validate({"data": {"path": "graph.npz"}, "train": {"lr": 0.5}}))
    monkeypatch.chdir("/")
    assert folder.config().as_dict()["train"] == {"lr": 0.5}
    assert folder.config().data.path == tmp_path / "graph.npz"


def test_the_run_to_start_from_is_pinned_when_a_run_is_made():
    source = new_run()
    assert new_run("model.init_from=last").config().model.init_from == source.id


def test_a_home_that_cannot_be_written_says_what_to_set(home):
    home.write_text("a file in the way")
    with pytest.raises(InputError, match="GNNBENCH_HOME"):
        new_run()
    home.unlink()


def test_a_folder_from_a_newer_release_is_refused():
    folder = new_run()
    folder.manifest_file.write_text(json.dumps(json.loads(folder.manifest_file.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="newer gnnbench"):
        control.resume(folder)


@pytest.mark.parametrize("damage", [b"", b"\0\xff{", b"[]", b'{"other": 3}'])
def test_damaged_files_leave_the_history_readable_and_the_run_removable(damage):
    whole, broken = new_run(), new_run()
    for file in (broken.manifest_file, broken.state, broken.result, broken.resolved, broken.events):
        file.write_bytes(damage)
    listed = [(run.id, run.status, run.dataset) for run in list_runs()]
    assert listed == [(whole.id, "stopped", "communities"), (broken.id, "lost", "")]
    control.remove(find_run(broken.id))
    assert len(list_runs()) == 1


def test_a_run_on_another_host_is_alive_while_its_heart_beats():
    folder = new_run()
    write_state(folder, State(status="running", host="gpu-07", pid=1))
    folder.lock.touch()
    assert read_state(folder).status == "running"
    with pytest.raises(InputError, match="alive on gpu-07"):
        control.launch(folder)
    long_ago = time.time() - HEARTBEAT_TIMEOUT - 1
    os.utime(folder.lock, (long_ago, long_ago))
    assert (read_state(folder).status, read_state(folder).pid) == ("lost", None)


def test_the_supervisor_starts_without_the_slow_libraries():
    code = "import sys, gnnbench.runs.supervisor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pydantic", "numpy", "rich"} & set(loaded)
