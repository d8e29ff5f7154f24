"""Fetching a dataset's files. Each one appears whole or not at all, so a retry starts clean."""

import gzip
import http.client
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from filelock import FileLock

from gnnbench.config.catalogue import Download, Entry, download_folder, shared_folders
from gnnbench.errors import InputError
from gnnbench.paths import replacing
from gnnbench.progress import Progress

_TIMEOUT_SECONDS = 30
_FAILURES = (OSError, EOFError, http.client.HTTPException, zipfile.BadZipFile, zlib.error)


def fetch(entry: Entry, progress: Progress) -> list[Path]:
    """Download the files that the entry's folder in the cache lacks, and return their paths."""
    folder = download_folder(entry)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        fetched = [folder / file for download in entry.downloads for file in _missing(download, folder)]
        for download in entry.downloads:
            if _missing(download, folder):
                try:
                    _fetch_one(download, folder, progress)
                except _FAILURES as error:
                    raise InputError(_by_hand(entry, folder, error)) from error
    return fetched


def _missing(download: Download, folder: Path) -> list[str]:
    return [file for file in download.files if not (folder / file).is_file()]


def _fetch_one(download: Download, folder: Path, progress: Progress) -> None:
    first = folder / download.files[0]
    with tempfile.TemporaryFile(dir=folder) as body:
        with urllib.request.urlopen(download.url, timeout=_TIMEOUT_SECONDS) as response:
            total = int(response.headers.get("Content-Length", 0))
            while chunk := response.read(1 << 20):
                body.write(chunk)
                progress(f"Downloading {folder.name}", body.tell(), total)
        if body.tell() < total:
            raise EOFError(f"it broke off after {body.tell():,} of {total:,} bytes")
        body.seek(0)
        if download.url.endswith(".zip"):
            with zipfile.ZipFile(body) as archive:
                _unpack(archive, folder)
        else:
            first.parent.mkdir(exist_ok=True)
            with replacing(first) as file, file.open("wb") as out:
                shutil.copyfileobj(
                    gzip.GzipFile(fileobj=body, mode="rb") if download.url.endswith(".gz") else body, out
                )
    if missing := _missing(download, folder):
        raise FileNotFoundError(f"the archive has no {missing[0]}")


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """OGB's archives hold NAME/raw and NAME/split; the others hold the raw files themselves."""
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} is damaged")
    for member in archive.infolist():
        parts = PurePosixPath(member.filename).parts
        inner = parts[1:] if len(parts) > 2 else ("raw", *parts[-1:])
        if member.is_dir() or ".." in parts or inner[0] not in ("raw", "split"):
            continue
        target = folder.joinpath(*inner)
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, replacing(target) as file, file.open("wb") as out:
            shutil.copyfileobj(source, out)


def _by_hand(entry: Entry, folder: Path, error: Exception) -> str:
    lines = [f"{entry.name} could not be downloaded ({error}). Try again, or put these files in place:"]
    for download in entry.downloads:
        if missing := _missing(download, folder):
            unpacked = ", unpacked" if download.url.endswith((".zip", ".gz")) else ""
            lines += [f"  from {download.url}{unpacked}:", *(f"    {folder / file}" for file in missing)]
    shared = shared_folders(entry)
    place = str(shared[0]) if shared else f"$GNNBENCH_DATA/{entry.folder}"
    return "\n".join([*lines, f"A whole copy in {place} is read too."])
