"""Getting the authors' zip file, and unpacking it within limits."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

import gdown
from gdown.exceptions import DownloadError

from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.settings import Source

MEGABYTE = 1_000_000
MAX_MEMBERS = 100_000
WAIT_SECONDS = 60
WANTED = (".pthw", ".pthw.cfg", "/train.log", "/llm.pkl")


def download(source: Source, path: Path) -> None:
    def within_limit(got: int, total: int | None) -> None:
        if max(got, total or 0) > source.max_megabytes * MEGABYTE:
            raise DownloadError(f"it is over `max_megabytes`, {source.max_megabytes:,}")

    try:
        gdown.download(
            source.url,
            str(path),
            use_cookies=False,
            progress=within_limit,
            timeout=WAIT_SECONDS,
        )
        if not zipfile.is_zipfile(path):
            raise DownloadError("what came is no whole zip file, but perhaps a page about a quota")
    except (DownloadError, OSError) as error:
        raise GuiderailError(
            f"the authors' models could not be downloaded: {' '.join(str(error).split())[:400]}. "
            f"To fetch them by hand, open {source.url} in a browser, save the file in the "
            "project as models.zip, and set `pretrained: {file: models.zip}` under studies.hanabi"
        ) from None


def unpack(path: Path, folder: Path, max_megabytes: int) -> None:
    """Only checkpoints and the files that describe them. Nothing is written if any is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in screened(archive, path.name, max_megabytes):
                if f"/{member.filename}".endswith(WANTED) and "__MACOSX" not in member.filename:
                    (place := folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, place.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise GuiderailError(f"{path.name}: is no zip file that can be read ({error})") from None


def screened(archive: zipfile.ZipFile, name: str, max_megabytes: int) -> list[zipfile.ZipInfo]:
    """A stored or deflated member is never read past the size that it states."""
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise GuiderailError(f"{name}: holds more than the limit of {MAX_MEMBERS:,} files")
    if sum(member.file_size for member in members) > max_megabytes * MEGABYTE:
        raise GuiderailError(f"{name}: would unpack to more than the limit of {max_megabytes:,} MB")
    for member in members:
        place = PureWindowsPath(member.filename)  # which knows both kinds of slash
        if place.anchor or ".." in place.parts:
            raise GuiderailError(f"{name}: {member.filename[:200]!r} would escape its folder")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise GuiderailError(f"{name}: should be packed by deflate, the usual method")
    return members
