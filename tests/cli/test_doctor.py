import pytest

from gnnbench.runs import gpus
from gnnbench_tui.cli.checks import check_logout, check_machine, check_torch, install_advice


def test_doctor_runs_a_kernel_here_and_finds_a_home_that_cannot_be_written(home):
    home.write_text("a file in the way")
    verdicts = {check.subject: check.verdict for check in check_machine()}
    assert (verdicts["torch"], verdicts["Runs"]) == ("ok", "problem")


@pytest.mark.parametrize(
    ("driver", "capability", "advice"),
    [
        ((13, 0), (7, 0), "cu126"),  # V100
        ((12, 4), (8, 0), "cu126"),  # A100 on an older driver
        ((12, 8), (12, 0), "cu128"),  # Blackwell needs 12.8
        ((13, 1), (9, 0), "cu130"),
        ((11, 4), (8, 0), "driver is too old"),
    ],
)
def test_the_install_line_fits_the_card_and_the_driver(driver, capability, advice):
    assert advice in install_advice(driver, capability)


def test_a_card_that_runs_no_kernel_is_a_problem_beside_one_that_does(monkeypatch):
    monkeypatch.setattr(gpus, "read_gpus", lambda: [gpus.Gpu(0, "a", "H100"), gpus.Gpu(1, "b", "V100")])
    monkeypatch.setattr(gpus, "driver_cuda", lambda: (13, 0))
    monkeypatch.setattr(gpus, "capability", lambda index: [(9, 0), (7, 0)][index])
    probe = {
        "torch": "2.9",
        "cuda": "13.0",
        "numba": "0.61",
        "devices": [None, "no kernel image is available"],
    }
    checks = {check.subject: check for check in check_torch(probe)}
    assert (checks["cuda:0"].verdict, checks["cuda:1"].verdict) == ("ok", "problem")
    assert "cu126" in checks["cuda:1"].advice


@pytest.mark.parametrize(
    ("main", "drop_in", "verdict"),
    [
        ("#KillUserProcesses=yes", "", "ok"),
        ("KillUserProcesses=yes", "", "warning"),
        ("KillUserProcesses=no", "KillUserProcesses = true", "warning"),
        ("KillUserProcesses=yes", "KillExcludeUsers=root ada", "ok"),
        ("KillOnlyUsers=ada", "", "warning"),
    ],
)
def test_logind_settings_that_end_runs_at_logout_are_found(tmp_path, monkeypatch, main, drop_in, verdict):
    monkeypatch.setenv("LOGNAME", "ada")
    folder = tmp_path / "etc/systemd/logind.conf.d"
    folder.mkdir(parents=True)
    (folder.parent / "logind.conf").write_text(f"[Login]\n{main}\n")
    (folder / "site.conf").write_text(f"[Login]\n{drop_in}\n")
    assert [check.verdict for check in check_logout(tmp_path)] == [verdict]
