"""`akpca drift`"""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from akpca._cli import options
from akpca._cli.terminal import discard_output

DRIFT_STATUS = 3


@options.reads_tables
def drift(
    reference: Annotated[
        str, Argument(metavar="REFERENCE", help="A table of rows as they should be.")
    ],
    batch: Annotated[
        str, Argument(metavar="BATCH", help="A table of new rows, or - for standard input.")
    ],
    false_alarm_rate: Annotated[
        float, Option(metavar="SHARE", help="How often to call an unchanged batch drift.")
    ] = 0.01,
    ordered: Annotated[
        bool,
        Option(
            "--ordered/--unordered",
            help="Whether rows may be in order of time, and not just sorted, as by class.",
        ),
    ] = True,
    seed: Annotated[int, Option(metavar="NUMBER", help="For the simulated batches.")] = 0,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Test whether a batch of rows differs from a reference. The exit status is 3 if it does."""
    from akpca import KernelPCADriftDetector
    from akpca._cli.comparison import describe, read_both
    from akpca._estimators.model import check_settings

    detector = KernelPCADriftDetector(false_alarm_rate, ordered=ordered, random_state=seed)
    check_settings(detector)
    before, after = read_both(reference, batch, reading, skip_gaps)
    result = detector.fit(before.rows).test(after.rows)
    try:
        print(*describe(detector, result, before, after), sep="\n", flush=True)
    except BrokenPipeError:
        discard_output()
    if result.is_drift:
        raise Exit(DRIFT_STATUS)
