"""`akpca transform`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from akpca._cli import options
from akpca._cli.terminal import say


@options.reads_tables
def transform(
    model_file: Annotated[
        Path, Argument(metavar="MODEL", help="From `fit` or akpca.save, or a `track` state.")
    ],
    sources: options.Sources = None,
    output: options.Output = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Score each row with a saved model, which learns nothing."""
    from akpca._cli.models import features_for, for_arrays, load_as
    from akpca._cli.reading import batches_of, read_table
    from akpca._cli.results import write_scores
    from akpca._estimators.reading import SubspaceMixin, project
    from akpca._pipeline.tidy import labels_of
    from akpca._tables import refuse_overwriting

    sources = sources or ["-"]
    refuse_overwriting([output or "-"], [*sources, model_file])
    saved = load_as(model_file, SubspaceMixin)  # first, in case the arguments were swapped
    if not hasattr(saved, "subspace_"):
        say("The column spe is left empty: the model's kernel gives no distances.")
    with read_table(sources, reading) as table:
        features, score = features_for(table, saved), partial(project, for_arrays(saved))
        batches = batches_of(table, reading, skip_gaps, once=False)
        labels = labels_of(table, reading.every)
        write_scores(batches, features, labels, score, saved.n_components_, output)
