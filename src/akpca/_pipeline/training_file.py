"""Training rows that have tables of their own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from akpca._base.batch import Batch
from akpca._pipeline.account import Account
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.intake import Intake
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.rows import Rows
from akpca._pipeline.sources import Began
from akpca._pipeline.sources.identity import Given
from akpca._pipeline.training import DEFAULT_ROWS, Periods, Trainer
from akpca._tables import Input, Wanted, open_table


def read_training_files(
    sources: Sequence[Input], job: Job, saved: Checkpoint, inputs: tuple[str, ...], voice: Voice
) -> Rows:
    """Their rows are not those of a run, so they have a cursor and an account of their own."""
    checkpoint = Checkpoint(
        running=saved.running, date_order=saved.date_order, is_order_sure=saved.is_order_sure
    )
    intake = Intake(replace(job, state=None), checkpoint, Account(), voice)
    carry = dict.fromkeys(intake.running.columns, "running")
    wanted = Wanted(intake.precedent(None), carry, DEFAULT_ROWS, inputs=inputs)
    with open_table(sources, job.reading, voice.warn, wanted) as table:
        for description in table.descriptions:
            voice.tell(description)
        periods = job.train_period
        trainer = Periods(table.name, voice, periods) if periods else Trainer(table.name, voice)

        def train_on(parts: Iterable[Rows]) -> None:
            for rows in parts:
                trainer.feed(rows)

        intake.open(table)
        for file in table.files:
            intake.begin(Began(file.name, Given(file.input), file.is_pipe, file.rejected))
            for batch in file.batches():
                train_on(intake.admit(batch))
        train_on(intake.finish(is_cut_short=False))
        intake.report()
    rows = trainer.collect()
    return rows._replace(batch=_drop_truth(rows.batch, job))


def _drop_truth(batch: Batch, job: Job) -> Batch:
    kept = [i for i, name in enumerate(batch.schema.names) if not job.is_truth(name)]
    schema = replace(batch.schema, columns=tuple(batch.schema.columns[i] for i in kept))
    values, is_held = batch.values.take(kept, axis=1), batch.is_held.take(kept, axis=1)
    return replace(batch, schema=schema, values=values, is_held=is_held)
