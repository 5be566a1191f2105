"""Giving a saved monitor a new model. Its history, and how far it has read, stay."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from akpca._base.batch import Batch, Schema
from akpca._base.notes import InputError, Note
from akpca._base.words import counted, listed, shown
from akpca._estimators.model import attach, attachment_of
from akpca._monitor import feed
from akpca._persistence.model_file import to_bytes
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Listener, Voice, limit_reviews
from akpca._pipeline.resuming import choose_running, input_names, open_saved, read_monitor
from akpca._pipeline.stores import Store
from akpca._pipeline.training_file import read_training_files
from akpca._tables import Input, split_by_asset

_DISTINCT_STAMPS = 0.7  # of the rows. With fewer, they are of several assets.

Shares = dict[str | None, list[Input]]


def retrain_state(
    state: Path, paths: Sequence[str], job: Job, asset: str | None, listener: Listener
) -> None:
    """With an `asset` or `job.by`, `state` is a fleet's folder. If it raises, nothing changed."""
    voice, is_fleet = Voice(limit_reviews(listener)), bool(job.by) or asset is not None
    with open_saved(state, is_fleet=is_fleet) as store, TemporaryDirectory() as scratch:
        shares: Shares = {asset: list(paths)}
        if job.by:
            shares = _share_out(paths, job, voice, Path(scratch))
            shares = _choose_assets(shares, store, asset, voice)
        changes = []
        for name, sources in shares.items():
            try:
                changes.append(_retrain(store, sources, job, voice._replace(asset=name)))
            except InputError as error:
                if name is None:
                    raise
                raise InputError(f"{name}: {error.note.fact}", error.note.advice) from error
        store.commit()
    for change in changes:
        voice.tell(change)


def _share_out(paths: Sequence[str], job: Job, voice: Voice, scratch: Path) -> Shares:
    assert job.by
    shares: Shares = {}
    for path in paths:
        split = split_by_asset(path, job.by, job.reading, voice.warn, scratch)
        for name, part in split.parts.items():
            shares.setdefault(name, []).append(part)
    return shares


def _choose_assets(shares: Shares, store: Store, asset: str | None, voice: Voice) -> Shares:
    """The one that was asked for, or else all that have both rows and a state."""
    if asset is not None:
        if asset not in shares:
            raise InputError(f"The files have no rows of {shown(asset)}.", "Check the {asset}.")
        return {asset: shares[asset]}
    known = {name: parts for name, parts in shares.items() if store.read(name).content is not None}
    if not known:
        raise InputError("None of the files' assets has a state in this folder.", "Check {by}.")
    if others := [name or "" for name in shares if name not in known]:
        voice.warn(Note(f"Passed over, for want of a state: {listed(others)}."))
    return known


def _retrain(store: Store, sources: list[Input], job: Job, voice: Voice) -> Note:
    """Stage one asset's new state. Returns what will have changed."""
    file_name, monitor = read_monitor(store, voice.asset)
    checkpoint = Checkpoint.from_tree(attachment_of(monitor), file_name)
    choose_running(checkpoint, job.running, voice, is_resumed=True)
    old, n_open = feed.schema_of(monitor), len(feed.open_alerts(monitor))
    monitor.set_params(**{"inputs": list(input_names(monitor)) or None} | job.model)

    rows = read_training_files(sources, job, checkpoint, input_names(monitor), voice)
    if voice.asset is not None and not job.by:
        _check_one_asset(rows.batch)
    batch = replace(rows.batch, schema=_match_names(rows.batch.schema, old, file_name))
    for note in feed.train(monitor, batch, rows.follows_stop, keeps_history=True):
        voice.warn(note)
    voice.review(monitor.training_report_)

    checkpoint.change_columns(old, batch.schema)
    attach(monitor, checkpoint.to_tree())
    store.stage(voice.asset, to_bytes(monitor))
    return _describe_change(file_name, old.names, batch.schema.names, n_open)


def _check_one_asset(batch: Batch) -> None:
    if batch.times and len(np.unique(batch.times.nanoseconds)) < _DISTINCT_STAMPS * batch.n_rows:
        raise InputError(
            "Many of the rows share a stamp, as those of several assets would.",
            "Name the column of the assets with {by}.",
        )


def _match_names(new: Schema, old: Schema, file_name: str) -> Schema:
    """As in monitoring, columns go by position if either side has no names."""
    if len(new.columns) == len(old.columns) and not (new.has_names and old.has_names):
        names = old.names
        new = replace(new, has_names=old.has_names)
    else:  # an export may spell a name in another letter case
        exact = set(new.names)
        spellings = {name.casefold(): name for name in old.names if name not in exact}
        names = [n if n in old.names else spellings.pop(n.casefold(), n) for n in new.names]
    if set(names).isdisjoint(old.names):
        raise InputError(
            f"The files have none of the columns of {file_name}: {listed(old.names)}.",
            "Check the files. Another machine needs a state of its own.",
        )
    pairs = zip(new.columns, names, strict=True)
    return replace(new, columns=tuple(column._replace(name=name) for column, name in pairs))


def _describe_change(file_name: str, old: list[str], new: list[str], n_open: int) -> Note:
    parts = [f"Retrained {file_name}, which keeps its events and marks."]
    if added := [name for name in new if name not in old]:
        parts.append(f"Added: {listed(added)}.")
    if lost := [name for name in old if name not in new]:
        parts.append(f"No longer read: {listed(lost)}.")
    if n_open:
        parts.append(f"This ended {counted(n_open, 'open event')}, as the next run will report.")
    return Note(" ".join(parts))
