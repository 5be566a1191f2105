"""`akpca transform`"""

from functools import partial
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
    from akpca._cli.models import load_as, matched_to
    from akpca._cli.results import projection_columns, write_results
    from akpca._cli.run import Run
    from akpca._estimators.reading import SubspaceMixin, project
    from akpca._tables import open_table, refuse_overwriting

    refuse_overwriting([output or "-"], [source, model_file])
    saved = load_as(model_file, SubspaceMixin)  # first, in case the arguments were swapped
    with open_table(source, reading) as table:
        say(table.summary)
        model, names = matched_to(saved, table, model_file)
        answer = partial(project, model)
        run, gaps = Run(model, names, state=None), Gaps(skip_gaps, reading)
        blocks, columns = gaps.blocks(table), projection_columns(model.n_components_)
        write_results(run, table, blocks, lambda b: scored(b, answer), columns, output)
    if not run.is_pipe_closed:
        gaps.report()
    run.finish()
