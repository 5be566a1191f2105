"""Rows from a folder of exports, which may be added to, grow or be written anew."""

import glob
import json
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, NamedTuple

from akpca._base.notes import InputError, Note, Warn, as_key
from akpca._base.words import counted, listed, printable, shown
from akpca._pipeline.job import Job
from akpca._pipeline.notices import explain
from akpca._service.records import ASSET_KEY, Record, check_name
from akpca._service.sources import Inlet, SourceError
from akpca._service.sources.delivery import check_naming, check_poll
from akpca._service.sources.ledger import digest_of
from akpca._service.store.database import StoreError
from akpca._service.tables import RecordTable, plan_table, sort_by_time
from akpca._tables import EmptyTableError, Input, TableFile, split_by_asset

# All in seconds.
_QUIET = 2.0  # with no change, after which a file is no longer being copied
_PATIENCE = 30.0  # after which a file that keeps changing is taken for a log
_LAST_LINE_WAIT = 60.0  # with no change, after which a last line with no end is taken
_RETRY = 300.0  # after which a file that could not be read is tried again, though unchanged

_BLOCK_BYTES = 1024  # a writer that buffers its lines writes multiples of this
_WILDCARD = re.compile(r"(\{asset\}|(?<=/)\*\*/|\*+|\?|\[!?\]?[^]]*\])")


@dataclass(frozen=True)
class FileSource:
    name: str
    path: str  # an absolute pattern
    poll: float  # seconds
    by: str | None = None
    asset: str | None = None
    silent_after: float | None = None
    type: str = field(default="files", init=False)

    def __post_init__(self) -> None:
        check_poll(self.poll)
        check_naming(self.by, self.asset, "path" if "{asset}" in self.path else None)
        if "{sensor}" in self.path:
            raise InputError("A file cannot be named after a sensor.", "In {path}, use * instead.")
        Pattern(self.path)

    def run(self, inlet: Inlet, stop: Event) -> None:
        watcher = _Watcher(self, inlet, stop)
        while not stop.is_set():
            is_waiting = watcher.poll()
            stop.wait(min(self.poll, _QUIET) if is_waiting else self.poll)

    def check(self, job: Job) -> str:
        pattern = Pattern(self.path)
        found = pattern.list_files()
        if not found:
            return f"no file matches {shown(self.path)} yet"
        newest = max(found, key=lambda path: found[path].modified)
        assets = sorted({self.asset or pattern.asset_of(path) or "" for path in found} - {""})
        try:
            with TemporaryDirectory() as scratch, suppress(EmptyTableError):
                input: Input = newest
                if not assets:
                    by = self.by or ASSET_KEY
                    parts = split_by_asset(newest, by, job.options, _ignore, Path(scratch)).parts
                    assets, input = sorted(parts), next(iter(parts.values()), newest)
                RecordTable(plan_table(input, job, _ignore), job, {})
        except InputError as error:
            raise SourceError(error.note.worded(as_key)) from None
        return f"{counted(len(found), 'file')}, with rows of {listed(assets) or 'no asset yet'}"


class Signature(NamedTuple):
    size: int
    modified: int
    changed: int


class Pattern:
    """The asset's name takes as much of a path as it can, so that two assets are never merged.

    >>> Pattern("/exports/**/{asset}_*.csv").asset_of("/exports/2024/pump_1_march.csv")
    'pump_1'
    """

    def __init__(self, text: str) -> None:
        self._glob = re.sub(r"(?:\**\{asset\}\**)+", "*", text)
        fixed = takewhile(lambda part: not _WILDCARD.search(part), Path(text).parent.parts)
        self._folder, pattern = Path(*fixed), ""
        for part in _WILDCARD.split(Path(text).as_posix()):
            if part == "{asset}":
                pattern += "(?P=asset)" if "(?P<asset>" in pattern else "(?P<asset>[^/]+)"
            elif _WILDCARD.fullmatch(part) and part.startswith("["):
                pattern += "[^/]"  # the search has seen to which characters
            else:
                wild = {"**/": "(?:.*/)??", "**": ".*?", "*": "[^/]*?", "?": "[^/]"}
                pattern += wild.get(part) or re.escape(part)
        self._pattern = re.compile(pattern, re.DOTALL)
        self.names_asset = "asset" in self._pattern.groupindex

    def asset_of(self, path: str) -> str | None:
        match = self.names_asset and self._pattern.fullmatch(Path(path).as_posix())
        return match["asset"] if match else None

    def list_files(self) -> dict[str, Signature]:
        try:
            os.scandir(self._folder).close()
        except OSError as error:
            raise SourceError(
                f"Cannot read the folder {printable(str(self._folder))} ({error.strerror}). "
                "Make it or mount it, and let this user read it."
            ) from None
        found = {}
        for path in glob.iglob(self._glob, recursive=True):  # noqa: PTH207, as it hides dot files
            with suppress(OSError):  # it has gone meanwhile
                status = os.stat(path)  # noqa: PTH116, as it is quicker
                if stat.S_ISREG(status.st_mode):
                    found[path] = Signature(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return found


class _Mark(NamedTuple):
    """How far an asset's rows in a file have been delivered."""

    n_rows: int = 0
    time: int = 0  # and the digest, of the last of them
    digest: str = ""
    n_rejected: int = 0

    def is_at(self, record: Record) -> bool:
        return record.stamp.time == self.time and _digest(record) == self.digest


@dataclass(eq=False)
class _Due:
    """A file with rows that may not have been delivered."""

    path: str
    signature: Signature
    noticed: float  # by the monotonic clock, as the next two
    changed: float
    not_before: float = 0.0
    has_grown: bool = False  # so its writer may have stopped in the middle of a number
    is_cut: bool = False  # its last line waits
    is_held: bool = False  # it is being written anew
    has_failed: bool = False
    n_nameless: int = 0  # rows that belong to no asset

    @property
    def is_quiet(self) -> bool:
        return time.monotonic() - self.changed >= _QUIET

    @property
    def is_settled(self) -> bool:
        return self.is_quiet or time.monotonic() - self.noticed >= _PATIENCE

    @property
    def is_abandoned(self) -> bool:
        age = max(time.monotonic() - self.changed, time.time() - self.signature.changed / 1e9)
        return self.is_quiet and age >= _LAST_LINE_WAIT


class _Watcher:
    """The keys of its cursor are lists: of a file, of an asset's rows in one, and of its habits."""

    def __init__(self, source: FileSource, inlet: Inlet, stop: Event) -> None:
        self._source, self._inlet, self._stop = source, inlet, stop
        self._pattern, self._cursor = Pattern(source.path), inlet.read_cursor()
        self._due: dict[str, _Due] = {}
        self._paths: set[str] = set()
        self._told: defaultdict[str, set[Note]] = defaultdict(set)

    def poll(self) -> bool:
        """Returns whether a file waits to become quiet."""
        found = self._pattern.list_files()
        self._inlet.report_up()
        self._forget_all_but(found)
        groups = defaultdict(list)
        for path in sorted(found):
            if due := self._notice(path, found[path]):
                groups[self._source.asset or self._pattern.asset_of(path)].append(due)
        is_waiting = False
        for asset, group in groups.items():
            if asset is None and self._pattern.names_asset:
                continue  # the name would be empty
            # Files that are being copied come in any order, so all wait for the last.
            new = [due for due in group if _key("file", due.path) not in self._cursor]
            is_overdue = any(time.monotonic() - due.noticed >= _PATIENCE for due in new)
            if not is_overdue and not all(due.is_quiet for due in new):
                is_waiting = True
                continue
            ready = [due for due in group if due.is_settled or due not in new]
            if not all(map(_is_resting, ready)):
                self._read(asset, ready)
            is_waiting |= len(ready) < len(group) or any(due.is_held for due in ready)
        return is_waiting

    def _notice(self, path: str, signature: Signature) -> _Due | None:
        saved, now = self._cursor.get(_key("file", path), {}), time.monotonic()
        is_read = saved.get("signature") == list(signature)
        if is_read and not saved["is_cut"]:
            return None
        due = self._due.get(path)
        if due is None or due.signature != signature:
            noticed = due.noticed if due and not (due.is_cut or due.has_failed) else now
            has_grown = saved.get("has_grown", False) if is_read else bool(saved)
            has_grown |= signature.size % _BLOCK_BYTES == 0
            due = self._due[path] = _Due(path, signature, noticed, now, has_grown=has_grown)
        return due if now >= due.not_before else None

    def _forget_all_but(self, found: dict[str, Signature]) -> None:
        if not found or found.keys() == self._paths:  # an empty folder may be a lost mount
            return
        self._paths = set(found)
        self._due = {path: due for path, due in self._due.items() if path in found}
        for path in self._told.keys() - found.keys():
            del self._told[path]
        keys = ((key, json.loads(key)) for key in self._cursor)
        if gone := [
            key for key, (kind, path, *_) in keys if kind != "habits" and path not in found
        ]:
            self._send({}, dict.fromkeys(gone))

    def _read(self, asset: str | None, group: list[_Due]) -> None:
        for due in group:
            due.is_cut = due.is_held = due.has_failed = False
        with TemporaryDirectory() as scratch:
            shares: defaultdict[str, list[tuple[_Due, Input]]] = defaultdict(list)
            for due in takewhile(lambda _: not self._stop.is_set(), group):
                with self._tolerating(due, None):
                    for owner, input in self._split(due, asset, Path(scratch)).items():
                        shares[owner].append((due, input))
            for owner, share in shares.items():
                self._read_share(owner, share)
        if self._stop.is_set():
            return
        states = {}
        for due in group:
            if due.has_failed:
                due.not_before = time.monotonic() + _RETRY
            elif not due.is_held:
                states[_key("file", due.path)] = self._close(due)
        self._send({}, states)

    def _close(self, due: _Due) -> dict[str, Any]:
        n_before = self._cursor.get(_key("file", due.path), {}).get("n_nameless", 0)
        if due.n_nameless > n_before:
            fact = f"Rows of {due.path} name no asset, or have too many cells."
            self._inlet.reject(None, due.n_nameless - n_before, Note(fact))
        if not due.is_cut:
            del self._due[due.path]
        facts = {"is_cut": due.is_cut, "has_grown": due.has_grown, "n_nameless": due.n_nameless}
        return {"signature": list(due.signature), **facts}

    def _split(self, due: _Due, asset: str | None, scratch: Path) -> dict[str, Input]:
        if asset is not None:
            return {check_name(asset, "an asset"): due.path}
        by, options = self._source.by or ASSET_KEY, self._inlet.job_of(None).options
        split = split_by_asset(due.path, by, options, _ignore, scratch, not due.is_abandoned)
        due.is_cut, due.n_nameless = split.has_unfinished, split.rejected.total()
        parts: dict[str, Input] = {}
        for name, part in split.parts.items():
            try:
                parts[check_name(name, "an asset")] = part
            except InputError:
                due.n_nameless += part.n_rows
        return parts

    def _read_share(self, asset: str, share: list[tuple[_Due, Input]]) -> None:
        dues: dict[TableFile, _Due] = {}
        for due, input in takewhile(lambda _: not self._stop.is_set(), share):
            with self._tolerating(due, asset):
                dues[self._plan(asset, due, input, may_grow=True)] = due
        files = sort_by_time(list(dues), self._cursor.get(_key("habits", asset), {}))
        for file in takewhile(lambda _: not self._stop.is_set(), files):
            due = dues.pop(file)
            is_final = due.is_abandoned or (file is not files[-1] and due.is_quiet)
            with self._tolerating(due, asset):
                self._read_file(asset, due, file, is_final)

    def _plan(self, asset: str, due: _Due, input: Input, *, may_grow: bool) -> TableFile:
        job, warn = self._inlet.job_of(asset), self._warn_of(due, asset)
        return plan_table(input, job, warn, may_grow=may_grow)

    def _read_file(self, asset: str, due: _Due, file: TableFile, is_final: bool) -> None:
        mark = _Mark(*self._cursor.get(_key("rows", due.path, asset), ()))
        if is_final and not due.has_grown:  # it came whole, and only lacks its last line end
            file.wanted = replace(file.wanted, may_grow=False)
        if self._deliver_after(mark, asset, due, file, is_final):
            return
        if not due.is_settled:
            due.is_held = True
            return
        again = self._plan(asset, due, file.input, may_grow=file.wanted.may_grow)
        self._deliver_after(_Mark(), asset, due, again, is_final)

    def _deliver_after(
        self, mark: _Mark, asset: str, due: _Due, file: TableFile, is_final: bool
    ) -> bool:
        """False if the mark's row is gone, or has more rows before it than were delivered."""
        habits, key = _key("habits", asset), _key("rows", due.path, asset)
        table = RecordTable(file, self._inlet.job_of(asset), self._cursor.get(habits, {}))
        n_rows, has_passed = 0, not mark.n_rows
        for part in _parts_of(table, is_final):
            start = 0
            if not has_passed:
                known = enumerate(part[: mark.n_rows - n_rows], 1)
                start = next((place for place, record in known if mark.is_at(record)), 0)
                has_passed = start > 0
            n_rows += len(part)
            if not has_passed and n_rows >= mark.n_rows:
                return False
            if has_passed and part[start:]:
                mark = _Mark(n_rows, part[-1].stamp.time, _digest(part[-1]), mark.n_rejected)
                self._send({asset: part[start:]}, {key: mark, habits: table.habits})
            if self._stop.is_set():
                return True
        due.is_cut |= file.unfinished is not None and not is_final
        if has_passed and (count := file.rejected.total()) > mark.n_rejected:
            reason = Note(f"Rows of {file.name} are left out: {', or '.join(file.rejected)}.")
            self._inlet.reject(asset, count - mark.n_rejected, reason)
            self._send({}, {key: mark._replace(n_rejected=count)})
        return has_passed

    def _send(self, rows: dict[str, list[Record]], changes: dict[str, Any]) -> None:
        changes = {key: each for key, each in changes.items() if self._cursor.get(key) != each}
        if rows or changes:
            self._inlet.deliver(rows, changes)
        for key, value in changes.items():
            if value is None:
                del self._cursor[key]
            else:
                self._cursor[key] = value

    def _warn_of(self, due: _Due, asset: str | None) -> Warn:
        """A file that grows is read again and again, and has the same flaws each time."""

        def warn(note: Note) -> None:
            kind = Note(re.sub(r"[\d,]+", "", note.fact))
            if kind not in self._told[due.path]:
                self._told[due.path].add(kind)
                self._inlet.warn(asset, note)

        return warn

    @contextmanager
    def _tolerating(self, due: _Due, asset: str | None) -> Iterator[None]:
        """One file harms no other. An empty one has lost nothing."""
        try:
            yield
        except EmptyTableError:
            pass
        except StoreError:
            raise
        except Exception as error:
            if due.is_settled:
                due.has_failed, note = True, explain(error)
                fact = f"{printable(due.path)} is left out. {note.fact}"
                self._warn_of(due, asset)(Note(fact, note.advice))
            else:
                due.is_held = True


def _is_resting(due: _Due) -> bool:
    """All but its last line has been read, and that still waits."""
    return due.is_cut and not due.is_held and not due.is_abandoned


def _parts_of(table: RecordTable, is_final: bool) -> Iterator[list[Record]]:
    yield from table.parts()
    if is_final and (last := table.unfinished):
        yield last


def _key(*parts: str) -> str:
    return json.dumps(parts)


def _digest(record: Record) -> str:
    cells = sorted((name, cell) for name, cell in record.cells.items() if cell is not None)
    return digest_of(repr(cells).encode())


def _ignore(_: Note) -> None:
    pass
