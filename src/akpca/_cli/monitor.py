"""`akpca monitor`"""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from akpca._cli import monitor_options, options
from akpca._cli.options import flag

_TRAINING, _TOLD, _FLEETS = "Training and state", "Being told", "Fleets"
_ALARMING = 3  # the exit status


@options.reads_tables
@monitor_options.sets_up_a_monitor
def monitor(
    sources: options.Sources = None,
    output: options.Output = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="Write what became of the rows, as JSON.")
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="COLUMN|FILE", help="Backtest on a 0/1 column, or on starts and ends."),
    ] = None,
    train: Annotated[
        str | None,
        flag(_TRAINING, "ROWS|TIME", "Train on the first so many rows, or so long: 14d."),
    ] = None,
    train_period: Annotated[
        list[str] | None, flag(_TRAINING, "FROM..TO", "Train on this stretch. May be repeated.")
    ] = None,
    train_file: Annotated[Path | None, flag(_TRAINING, "FILE", "Train on this table.")] = None,
    running: Annotated[
        str | None, flag(_TRAINING, "SQL", "Use only the rows where this holds: 'speed > 100'.")
    ] = None,
    state: Annotated[
        Path | None, flag(_TRAINING, "FILE", "Resume from this file, and keep it up to date.")
    ] = None,
    events: Annotated[
        Path | None, flag(_TOLD, "FILE", "Append a JSON line as an event starts and ends.")
    ] = None,
    notify: Annotated[
        list[str] | None,
        flag(_TOLD, "URL", "Send a message too, through Apprise. [default: $AKPCA_NOTIFY]"),
    ] = None,
    notify_from: Annotated[
        str, flag(_TOLD, "SEVERITY", "Send messages only from low, medium or high up.")
    ] = "low",
    remind: Annotated[
        str | None, flag(_TOLD, "ROWS|TIME", "Repeat the message of an event that goes on, as 24h.")
    ] = None,
    min_duration: Annotated[
        str | None, flag(_TOLD, "ROWS|TIME", "Alert no event that is shorter, as 10min.")
    ] = None,
    fail_on_alarm: Annotated[
        bool,
        Option("--fail-on-alarm", help="Exit with 3 if there was an event.", rich_help_panel=_TOLD),
    ] = False,
    metrics_port: Annotated[
        str | None, flag(_TOLD, "[HOST:]PORT", "Serve Prometheus metrics. [default host: loopback]")
    ] = None,
    by: Annotated[
        str | None, flag(_FLEETS, "COLUMN", "A monitor for each value. --state is then a folder.")
    ] = None,
    jobs: Annotated[
        int | None, flag(_FLEETS, "COUNT", "How many run at once. [default: all cores]", min=1)
    ] = None,
    scheduler: Annotated[
        str | None, flag(_FLEETS, "ADDRESS", "Run them on this Dask cluster.")
    ] = None,
    settings: Any = None,
    reading: Any = None,
) -> None:
    """Watch a process for faults, and name the sensors behind each."""
    from threadpoolctl import threadpool_limits

    from akpca._base.time import Length
    from akpca._cli.narrator import Narrator, spell_mark
    from akpca._cli.stopping import stop_on_signals
    from akpca._cli.terminal import discard_output, progress
    from akpca._pipeline.job import Job, parse_training
    from akpca._pipeline.monitor_settings import parse_severity
    from akpca._pipeline.run import run_monitor
    from akpca._pipeline.site import Outputs
    from akpca._pipeline.workers import Workplace

    if (jobs or scheduler) and not by:
        raise ValueError("--jobs and --scheduler share out the assets of a fleet. Give --by too.")
    # A backtest would send every event of the past.
    receivers = notify or ([] if truth else os.environ.get("AKPCA_NOTIFY", "").split())
    truth_file = Path(truth) if truth and os.path.isfile(truth) else None  # noqa: PTH113
    n_training_rows, train_span = (None, None) if train is None else parse_training(train)
    job = Job(
        reading,
        settings,
        train=n_training_rows,
        train_span=train_span,
        train_file=train_file,
        train_period=tuple(train_period or ()),
        running=running,
        min_duration=None if min_duration is None else Length.parse(min_duration, "min_duration"),
        remind=None if remind is None else Length.parse(remind, "remind"),
        notify_from=parse_severity(notify_from),
        truth_column=None if truth_file else truth,
        truth_file=truth_file,
        by=by,
        state=state,
        writes_events=events is not None,
        notifies=bool(receivers),
        writes_report=report is not None,
        spell_mark=spell_mark,
    )
    outputs = Outputs(output, report, summary, events, tuple(receivers), metrics_port)
    narrator, workplace = Narrator(), Workplace(jobs, scheduler)
    # With one BLAS thread, the last digit is the same on any number of cores, and in a fleet.
    with stop_on_signals(state) as stop, threadpool_limits(1):
        with progress("Monitoring", writes_to_stdout=output is None) as advance:
            verdict = run_monitor(
                sources or ["-"], job, outputs, workplace, narrator.hear, stop, advance
            )
        if verdict.is_pipe_closed:
            discard_output()
        narrator.conclude(verdict.account)
    if narrator.has_failed:
        raise Exit(1)
    if fail_on_alarm and verdict.is_alarming:
        raise Exit(_ALARMING)
