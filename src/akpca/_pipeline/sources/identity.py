"""Knowing a file again, so that one which has been read and has not changed is not read twice."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from akpca._base.constraints import Count
from akpca._tables import Input

MAX_RECORDS = 10_000  # of one asset. A file that is forgotten is read again, which is only slower.
_DIGEST_CHARACTERS = 20  # 80 bits
_CHUNK_BYTES = 2**20


class FileRecord(NamedTuple):
    """Each text is a digest."""

    place: str  # of its path; empty once another file has been read from there
    stamp: str  # of its size and times of change, which spare reading it to compare
    size: Count
    content: str
    options: str  # with which it was read
    n_assets: Count = 1  # that have rows in it
    n_rows: Count = 0  # of the asset that keeps this record, as far as they were handled
    is_finished: bool = False


class Given(NamedTuple):
    """An input of this run."""

    source: Input  # a path, or an asset's rows from the file at that path
    record: FileRecord | None = None  # None if it has no name by which to read it again
    earlier_contents: frozenset[str] = frozenset()  # of recorded files that this one begins with
    is_done: bool = False  # every asset in it has handled it


def identify(
    paths: Sequence[str], known: Iterable[FileRecord], options: object, *, has_state: bool
) -> list[Given]:
    """`known` has the records of all assets."""
    records, options_digest = list(known), _digest(repr(options))
    by_stamp = {record.stamp: record for record in records}
    versions: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
    for record in records:
        versions[record.place].add((record.size, record.content))
    finished = [each for each in records if each.is_finished and each.options == options_digest]
    n_finished = Counter(record.content for record in finished)
    n_assets = {record.content: record.n_assets for record in finished}

    def identify_one(path: Path) -> Given:
        status = path.stat()
        place = _digest(os.path.realpath(path))
        stamp = _digest(repr((place, status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
        same = by_stamp.get(stamp)
        content = same.content if same else _digest_start(path, status.st_size)
        record = FileRecord(place, stamp, status.st_size, content, options_digest)
        if content in n_assets and n_finished[content] >= n_assets[content]:
            return Given(str(path), record, is_done=True)
        starts = {
            earlier
            for size, earlier in versions[place]
            if size < record.size and _digest_start(path, size) == earlier
        }
        return Given(str(path), record, frozenset({content, *starts}))

    def is_readable(path: str) -> bool:  # of anything else, the reader says what is wrong
        return path != "-" and os.access(path, os.R_OK) and Path(path).is_file()

    return [
        identify_one(Path(path)) if has_state and is_readable(path) else Given(path)
        for path in paths
    ]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGEST_CHARACTERS]


def _digest_start(path: Path, n_bytes: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while n_bytes and (chunk := file.read(min(n_bytes, _CHUNK_BYTES))):
            digest.update(chunk)
            n_bytes -= len(chunk)
    return digest.hexdigest()[:_DIGEST_CHARACTERS]
