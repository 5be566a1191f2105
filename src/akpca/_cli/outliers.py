"""`akpca outliers`"""

from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import discard_output, progress, say


@options.reads_tables
def outliers(
    sources: options.Sources = None,
    output: options.Output = None,
    top: Annotated[
        int | None, Option(metavar="COUNT", min=1, help="List only so many. [default: all]")
    ] = None,
    contamination: Annotated[
        float, Option(metavar="SHARE", help="About how many rows to call outliers.")
    ] = 0.1,
    kernel: options.KernelName = None,
    gamma: options.Gamma = None,
    standardize: options.Standardize = None,
    seed: Annotated[int, Option(hidden=True)] = 0,  # it has no effect, but scripts may give it
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Rank a table's rows, strangest first, and name the columns behind each."""
    from akpca import KernelPCAOutlierDetector
    from akpca._cli.features import Features
    from akpca._cli.ranking import read_whole, write_ranking
    from akpca._cli.reading import batches_of, read_table
    from akpca._estimators.model import check_settings
    from akpca._persistence.kinds import RESULTS, check_replaceable
    from akpca._pipeline.tidy import labels_of
    from akpca._tables import refuse_overwriting

    settings = options.given(kernel=kernel, gamma=gamma, standardize=standardize)
    detector = KernelPCAOutlierDetector(contamination, random_state=seed, **settings)
    check_settings(detector)
    sources = sources or ["-"]
    refuse_overwriting([output or "-"], sources)
    check_replaceable(output, RESULTS)
    with (
        read_table(sources, reading, options.AWAITED_ROWS) as table,
        progress("Reading") as advance,
    ):
        features, batches = Features.of(table), batches_of(table, reading, skip_gaps, once=False)
        whole = read_whole(features, batches, labels_of(table, reading.every), advance)
    features.report()
    try:
        with progress("Ranking", writes_to_stdout=output is None) as advance:
            summary = write_ranking(detector.fit(whole.rows), whole, top, output, advance)
        say(summary)
    except BrokenPipeError:
        discard_output()
