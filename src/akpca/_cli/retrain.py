"""`akpca retrain`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from akpca._cli import monitor_options, options


@options.reads_tables
@monitor_options.sets_up_a_monitor
def retrain(
    state: Annotated[Path, Argument(metavar="STATE", help="The monitor's state file.")],
    sources: Annotated[
        list[str],
        Argument(metavar="FILES...", help="Tables of normal operation. - is standard input."),
    ],
    train_period: Annotated[
        list[str] | None, Option(metavar="FROM..TO", help="Use only this stretch. May be repeated.")
    ] = None,
    running: Annotated[
        str | None, Option(metavar="SQL", help="Replace the state's condition: 'speed > 100'.")
    ] = None,
    asset: Annotated[
        str | None, Option(metavar="NAME", help="Whose monitor, if STATE is a fleet's folder.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="That names the assets. Without --asset, retrain them all."),
    ] = None,
    settings: Any = None,
    reading: Any = None,
) -> None:
    """Give a monitor a new model, and keep its events and marks.

    Sensors may have been added or lost. A setting that is not given stays as the state has it.
    """
    from threadpoolctl import threadpool_limits

    from akpca._cli.narrator import Narrator
    from akpca._pipeline.job import Job
    from akpca._pipeline.retraining import retrain_state

    if state.exists() and state.is_dir() != (asset is not None or bool(by)):
        raise ValueError(
            "Give a monitor's state file, or else a fleet's folder and --asset or --by."
        )
    job = Job(reading, settings, train_period=tuple(train_period or ()), running=running, by=by)
    with threadpool_limits(1):
        retrain_state(state, sources, job, asset, Narrator().hear)
