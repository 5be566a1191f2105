"""`akpca transform`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from akpca._cli import options
from akpca._cli.terminal import say


@options.reads_tables
def transform(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="From `fit`, or a `track` state.")],
    source: options.Source = "-",
    output: options.Output = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Score each row with a saved model, which learns nothing."""
    from akpca._cli.gaps import Gaps, scored
    from akpca._cli.models import load_for
    from akpca._cli.results import projection_columns, write_results
    from akpca._cli.run import Run
    from akpca._estimators.base import SubspaceEstimator
    from akpca._tables import open_table, refuse_overwriting

    refuse_overwriting([output or "-"], [source, model_file])
    with open_table(source, reading) as table:
        say(table.summary)
        model, names = load_for(table, model_file, SubspaceEstimator)
        run, gaps = Run(model, names, state=None), Gaps(skip_gaps, reading)
        blocks, columns = gaps.blocks(table), projection_columns(model.n_components_)
        write_results(run, table, blocks, lambda b: scored(b, model._project), columns, output)
    if not run.is_pipe_closed:
        gaps.report()
    run.finish()
