"""`akpca track`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say

if TYPE_CHECKING:
    from akpca._cli.features import Features
    from akpca._cli.legacy_rows import Table
    from akpca._cli.run import Run


@options.reads_tables
def track(
    sources: options.Sources = None,
    output: options.Output = None,
    components: Annotated[int | None, Option(metavar="COUNT", help="[default: 10]")] = None,
    window: Annotated[
        int | None, Option(metavar="ROWS", help="How many rows the model holds. [default: 1000]")
    ] = None,
    half_life: options.HalfLife = None,
    kernel: options.KernelName = None,
    gamma: options.Gamma = None,
    standardize: options.Standardize = None,
    state: options.StateFile = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Score each row, then learn it, in a sliding window."""
    from akpca import AdaptiveKernelPCA
    from akpca._cli.features import Features
    from akpca._cli.legacy_rows import open_table
    from akpca._cli.results import projection_columns, write_results
    from akpca._cli.run import Run
    from akpca._estimators.model import check_settings
    from akpca._persistence.files import check_writable
    from akpca._persistence.lock import locked
    from akpca._tables import refuse_overwriting

    settings = options.given(
        n_components=components,
        window=window,
        half_life=half_life,
        kernel=kernel,
        gamma=gamma,
        standardize=standardize,
    )
    model = AdaptiveKernelPCA(standardize=True).set_params(**settings)
    check_settings(model)
    sources = sources or ["-"]
    refuse_overwriting([output or "-", state], sources)
    check_writable(state)
    with locked(state), open_table(sources, reading) as table:
        say(*table.summaries)
        if state:
            model, features, run = _kept_in(state, settings, table)
        else:
            features, run = Features.of(table.new), Run()
        width = getattr(model, "n_components_", model.n_components)
        blocks = features.count_gaps(table.batches(gaps=skip_gaps or bool(reading.missing)))
        answer = partial(features.scored, score=model.track)
        write_results(run, table, blocks, answer, projection_columns(width), output)
    if not run.is_pipe_closed:
        features.report()
    run.finish()


def _kept_in(
    state: Path, settings: dict[str, Any], table: "Table"
) -> tuple[Any, "Features", "Run"]:
    from akpca import AdaptiveKernelPCA
    from akpca._cli.features import Features
    from akpca._cli.models import features_for, for_arrays, load_to_resume, save_with
    from akpca._cli.run import Run

    if state.exists():
        saved = load_to_resume(state, AdaptiveKernelPCA, settings)
        model, features = for_arrays(saved), features_for(table, saved, state)
        say(f"Resuming from {state}, after {model.n_samples_seen_:,} rows.")
    else:
        say(f"There is no {state} yet: starting a new model.")
        model = AdaptiveKernelPCA(standardize=True).set_params(**settings)
        features = Features.of(table.new)
    return model, features, Run(state, partial(save_with, model, features.naming))
