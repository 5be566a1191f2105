"""Training rows that have a table of their own."""

from collections.abc import Iterable
from dataclasses import replace

from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._pipeline.account import Account
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.intake import Intake
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.rows import Rows
from akpca._pipeline.sources import Began
from akpca._pipeline.sources.identity import Given
from akpca._pipeline.training import DEFAULT_ROWS, choose_trainer
from akpca._tables import Input, Wanted, open_table


def read_training_file(source: Input | None, job: Job, voice: Voice) -> Batch:
    """Its rows are not those of the run, so they have a cursor and an account of their own."""
    if source is None:
        raise InputError(f"{job.train_file} has no rows of this asset to train on.")
    checkpoint = Checkpoint(running=job.running or None)
    intake = Intake(replace(job, state=None), checkpoint, Account(), voice)
    wanted = Wanted(carry=dict.fromkeys(intake.running.columns, "running"), n_awaited=DEFAULT_ROWS)
    with open_table(source, job.reading, voice.warn, wanted) as table:
        for description in table.descriptions:
            voice.tell(description)
        trainer, file = choose_trainer(job, table.name, voice), table.files[0]

        def train_on(parts: Iterable[Rows]) -> None:
            for rows in parts:
                trainer.feed(rows)

        intake.open(table)
        intake.begin(Began(file.name, Given(source), file.is_pipe, file.rejected))
        for batch in file.batches():
            train_on(intake.admit(batch))
        train_on(intake.finish(is_cut_short=False))
    return _drop_truth(trainer.collect(), job)


def _drop_truth(batch: Batch, job: Job) -> Batch:
    kept = [i for i, name in enumerate(batch.schema.names) if not job.is_truth(name)]
    schema = replace(batch.schema, columns=tuple(batch.schema.columns[i] for i in kept))
    values, is_held = batch.values.take(kept, axis=1), batch.is_held.take(kept, axis=1)
    return replace(batch, schema=schema, values=values, is_held=is_held)
