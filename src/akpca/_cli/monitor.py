"""`akpca monitor`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say


@options.reads_tables
def monitor(
    sources: options.Sources = None,
    train: Annotated[
        int | None, Option(metavar="ROWS", min=1, help="The first ROWS rows are normal operation.")
    ] = None,
    train_file: Annotated[
        Path | None, Option(metavar="FILE", help="A table of normal operation.")
    ] = None,
    output: options.Output = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")
    ] = None,
    state: options.StateFile = None,
    false_alarm_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Of normal rows. [default: 0.01]")
    ] = None,
    rebaseline_after: Annotated[
        int | None, Option(metavar="ROWS", help="Accept a new normal after so many rows of alarm.")
    ] = None,
    learn: Annotated[
        bool | None, Option("--learn/--no-learn", help="Follow slow drift. [default: on]")
    ] = None,
    components: Annotated[
        float | None, Option(metavar="NUMBER", help="A count, or a share of the variance.")
    ] = None,
    window: Annotated[
        int | None, Option(metavar="ROWS", help="The span of the model. [default: as trained]")
    ] = None,
    lags: Annotated[
        int | None, Option(metavar="COUNT", help="Earlier rows that are appended to each.")
    ] = None,
    kernel: options.KernelName = None,
    gamma: options.Gamma = None,
    reading: Any = None,
) -> None:
    """Watch a process for faults, and name the sensors behind each."""
    from akpca import KernelPCAMonitor
    from akpca._cli import training
    from akpca._cli.alarms import Alarms
    from akpca._cli.models import Naming, for_arrays, load_to_resume
    from akpca._cli.results import write_results
    from akpca._cli.run import Run
    from akpca._estimators.model import check_settings
    from akpca._io.files import check_writable
    from akpca._tables import open_table, refuse_overwriting
    from akpca.report import Report

    if train and train_file:
        raise ValueError("Give --train or --train-file, not both.")
    settings = options.given(
        false_alarm_rate=false_alarm_rate,
        rebaseline_after=rebaseline_after,
        learn=learn,
        n_components=options.count_or_share(components),
        window=window,
        lags=lags,
        kernel=kernel,
        gamma=gamma,
    )
    model = KernelPCAMonitor(**settings)
    check_settings(model)
    sources = sources or ["-"]
    refuse_overwriting([output or "-", state, report], [*sources, train_file])
    check_writable(state, report)
    is_resuming = bool(state and state.exists())
    n_awaited = 1 if is_resuming or train_file else train or training.DEFAULT_ROWS
    with open_table(sources, reading, n_awaited=n_awaited) as table:
        say(*table.summaries)
        n_skipped = 0
        if state and is_resuming:
            saved = load_to_resume(state, KernelPCAMonitor, settings)
            model, naming = for_arrays(saved), Naming.in_model(saved)
            naming.align(table, model.n_features_in_, state)
            blocks = table.blocks(gaps=True)
            say(f"Resuming from {state}, after {model.n_samples_seen_:,} rows; no training needed.")
        else:
            if train_file:
                rows, naming = training.from_file(train_file, table, reading)
                blocks = table.blocks(gaps=True)
            else:
                rows, blocks = training.from_top(table, train)
                naming, n_skipped = Naming.of(table), len(rows.values)
            model.fit(rows, variables=naming.names or table.columns)
        page = Report(model, title=Path(table.name).name) if report else None
        alarms = Alarms(model, table, n_skipped, page)
        run = Run(model, naming, state)
        write_results(run, table, blocks, alarms.answer, alarms.columns, output)
    if not run.is_pipe_closed:
        for line in alarms.summary():
            say(line)
    if page and report:
        page.write(report)
        say(f"Wrote {report}.")
    run.finish()
