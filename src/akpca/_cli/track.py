"""`akpca track`"""

from contextlib import nullcontext
from functools import partial
from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say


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
    coordinates: Annotated[
        str | None,
        Option(metavar="KIND", help="principal (default), or stable for scores that feed a model."),
    ] = None,
    state: options.StateFile = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Score each row, then learn it, in a sliding window."""
    from akpca import AdaptiveKernelPCA
    from akpca._cli.features import Features
    from akpca._cli.models import features_for, for_arrays, load_as, to_bytes_with
    from akpca._cli.reading import batches_of, read_table
    from akpca._cli.results import write_scores
    from akpca._estimators.model import check_settings
    from akpca._persistence.files import check_writable
    from akpca._pipeline.resuming import apply_settings
    from akpca._pipeline.stores.state_file import open_state_file
    from akpca._pipeline.tidy import labels_of
    from akpca._tables import refuse_overwriting

    settings = options.given(
        n_components=components,
        window=window,
        half_life=half_life,
        kernel=kernel,
        gamma=gamma,
        standardize=standardize,
        coordinates=coordinates,
    )
    model = AdaptiveKernelPCA(standardize=True).set_params(**settings)
    check_settings(model)
    sources = sources or ["-"]
    refuse_overwriting([output or "-", state], sources)
    check_writable(state)
    with (
        open_state_file(state) if state else nullcontext() as store,
        read_table(sources, reading) as table,
    ):
        if state and state.exists():
            saved = load_as(state, AdaptiveKernelPCA)
            apply_settings(saved, settings, state)
            model, features = for_arrays(saved), features_for(table, saved)
            say(f"Resuming from {state}, after {model.n_samples_seen_:,} rows.")
        else:
            features = Features.of(table)
            if state:
                say(f"There is no {state} yet: starting a new model.")
        batches = batches_of(table, reading, skip_gaps, once=True)
        labels = labels_of(table, reading.every)
        width = getattr(model, "n_components_", model.n_components)
        to_bytes = partial(to_bytes_with, model, features.naming)
        write_scores(batches, features, labels, model.track, width, output, store, to_bytes)
