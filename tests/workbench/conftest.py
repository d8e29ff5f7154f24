import socket

import pytest


@pytest.fixture(autouse=True)
def same_on_every_host(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu-box.example.org")
    monkeypatch.setattr("gnnbench.runs.telemetry.read_gpus", list)
    # Opening the sampling panel would start a process with torch.
    monkeypatch.setattr("gnnbench.analysis.analyst.Analyst.estimate", lambda *_: None)
    for name in ("NO_COLOR", "GNNBENCH_ASCII", "GNNBENCH_DATA"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
