"""Downloads, from a server on loopback that stands in for the catalogue's hosts."""

import gzip
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gnnbench.config import catalogue
from gnnbench.config.data import Data
from gnnbench.data.load import load_dataset
from gnnbench.errors import InputError

TU_FILES = {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n2\n", "graph_labels": "0\n1\n"}


def zipped(files):
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return body.getvalue()


def tu_archive(**changes):
    files = {f"COLLAB/COLLAB_{part}.txt": text for part, text in (TU_FILES | changes).items() if text}
    return zipped(files | {"COLLAB/raw/../../../escaped.txt": "no"})


@pytest.fixture
def replies(monkeypatch):
    """The (status, body, missing bytes) that the server gives to each request in turn."""
    queue = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, missing = queue.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body) + missing))
            self.end_headers()
            self.wfile.write(body)

    def served_here(entry):
        here = f"http://127.0.0.1:{server.server_port}/"
        return replace(
            entry, downloads=[replace(d, url=here + d.url.split("/")[-1]) for d in entry.downloads]
        )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(catalogue, "CATALOGUE", [served_here(entry) for entry in catalogue.CATALOGUE])
        monkeypatch.delenv("GNNBENCH_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield queue
        server.shutdown()


@pytest.mark.parametrize(
    "failure",
    [
        (404, b"", 0),
        (200, tu_archive()[:100], 500),
        (200, b"<html>Sign in</html>", 0),
        (200, tu_archive(graph_labels=None), 0),
        (200, tu_archive().replace(b"2, 1", b"2, 2"), 0),
    ],
    ids=["not found", "broken off", "not an archive", "incomplete", "corrupt"],
)
def test_a_failed_download_says_which_file_goes_where_and_a_retry_works(replies, failure, home):
    replies += [failure, (200, tu_archive(), 0)]
    with pytest.raises(InputError) as error:
        load_dataset(Data(name="collab"))
    assert "COLLAB.zip" in str(error.value)
    assert str(home / "cache/downloads/TUDataset/COLLAB/raw/COLLAB_graph_labels.txt") in str(error.value)
    assert not catalogue.is_on_disk(catalogue.find("collab"))
    assert load_dataset(Data(name="collab")).graphs.rows == 2
    assert not list(home.parent.rglob("escaped.txt"))


def test_a_whole_download_of_the_wrong_thing_is_not_kept(replies):
    replies += [(200, b"<html>Sign in</html>", 0)]
    with pytest.raises(InputError, match="fetches it anew"):
        load_dataset(Data(name="tolokers"))
    assert not catalogue.is_on_disk(catalogue.find("tolokers"))


def test_a_gzipped_table_is_unpacked_with_progress_and_fetched_only_once(replies):
    body = gzip.compress(b"smiles,FDA_APPROVED,CT_TOX\nCCO,1,\nc1ccccc1,0,1\n")
    replies += [(200, body, 0)]
    seen = []
    dataset = load_dataset(
        Data(name="clintox"), lambda stage, done=0, total=0: seen.append((stage, done, total))
    )
    assert ("Downloading clintox", len(body), len(body)) in seen
    assert dataset.graphs.columns["CT_TOX"].values.tolist() == [-1, 1]
    assert load_dataset(Data(name="clintox")).fingerprint == dataset.fingerprint


def test_an_ogb_archive_keeps_its_raw_and_split_folders(replies):
    parts = {
        "raw/edge": "0,1",
        "raw/num-node-list": "3",
        "raw/num-edge-list": "1",
        "raw/node-feat": "1\n2\n3",
    }
    parts |= {
        "raw/node-label": "0\n1\n2",
        "split/time/train": "0",
        "split/time/valid": "1",
        "split/time/test": "2",
    }
    replies += [(200, zipped({f"arxiv/{k}.csv.gz": gzip.compress(v.encode()) for k, v in parts.items()}), 0)]
    assert load_dataset(Data(name="ogbn-arxiv")).nodes.splits.tolist() == [[0, 1, 2]]
