"""`akpca outliers`"""

from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say

_AWAITED_ROWS = 1000  # of a pipe, to judge its columns by: no answer is due before its end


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
    seed: Annotated[int, Option(metavar="NUMBER", help="For the choice of landmarks.")] = 0,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Rank a table's rows, strangest first, and name the columns behind each."""
    from akpca import KernelPCAOutlierDetector
    from akpca._cli.features import Features
    from akpca._cli.legacy_rows import open_table
    from akpca._cli.ranking import read_whole, write_ranking
    from akpca._cli.run import Run
    from akpca._estimators.model import check_settings
    from akpca._tables import refuse_overwriting

    settings = options.given(kernel=kernel, gamma=gamma, standardize=standardize)
    detector = KernelPCAOutlierDetector(contamination, random_state=seed, **settings)
    check_settings(detector)
    sources = sources or ["-"]
    refuse_overwriting([output or "-"], sources)
    with open_table(sources, reading, n_awaited=_AWAITED_ROWS) as table:
        say(*table.summaries)
        features = Features.of(table.new)
        whole = read_whole(
            table,
            features,
            features.count_gaps(table.batches(gaps=skip_gaps or bool(reading.missing), once=False)),
        )
    features.report()
    with Run().ending_on_closed_pipe():
        say(write_ranking(detector.fit(whole.rows), whole, top, output))
