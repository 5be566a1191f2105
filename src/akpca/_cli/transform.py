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
    sources: options.Sources = None,
    output: options.Output = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Score each row with a saved model, which learns nothing."""
    from akpca._cli.legacy_rows import open_table
    from akpca._cli.models import features_for, for_arrays, load_as
    from akpca._cli.results import projection_columns, write_results
    from akpca._cli.run import Run
    from akpca._estimators.reading import SubspaceMixin, project
    from akpca._tables import refuse_overwriting

    sources = sources or ["-"]
    refuse_overwriting([output or "-"], [*sources, model_file])
    saved = load_as(model_file, SubspaceMixin)  # first, in case the arguments were swapped
    with open_table(sources, reading) as table:
        say(*table.summaries)
        model, features = for_arrays(saved), features_for(table, saved, model_file)
        run = Run()
        blocks = features.count_gaps(
            table.batches(gaps=skip_gaps or bool(reading.missing), once=False)
        )
        answer = partial(features.scored, score=partial(project, model))
        write_results(run, table, blocks, answer, projection_columns(model.n_components_), output)
    if not run.is_pipe_closed:
        features.report()
    run.finish()
