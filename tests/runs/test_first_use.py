import pytest

from gnnbench.runs import first_use


@pytest.fixture(autouse=True)
def roomy_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(first_use, "kernels_dir", lambda: tmp_path / "kernels")
    monkeypatch.setattr(first_use, "usable_cores", lambda: 2)
    monkeypatch.setattr(first_use, "free_memory", lambda: 2**33)


def test_one_process_at_a_time_compiles_ahead_until_one_has_finished():
    cut_short = first_use.compile_ahead()
    assert first_use.compile_ahead() is None
    cut_short.kill()
    cut_short.wait()
    assert first_use.compile_ahead().wait() == 0
    assert first_use.compile_ahead() is None


@pytest.mark.parametrize("short_of", ["usable_cores", "free_memory"])
def test_it_takes_nothing_that_the_trainer_needs(short_of, monkeypatch):
    monkeypatch.setattr(first_use, short_of, lambda: 1)
    assert first_use.compile_ahead() is None


def test_a_cache_that_cannot_be_written_is_left_to_the_trainer(tmp_path):
    (tmp_path / "kernels").write_text("")
    assert first_use.compile_ahead() is None
