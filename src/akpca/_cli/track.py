"""`akpca track`"""

from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say


@options.reads_tables
def track(
    source: options.Source = "-",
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
    from akpca._cli.gaps import Gaps, scored
    from akpca._cli.models import load_for, names_in
    from akpca._cli.results import projection_columns, write_results
    from akpca._cli.run import Run
    from akpca._estimators.model import check_settings
    from akpca._io.files import check_writable
    from akpca._tables import open_table, refuse_overwriting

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
    refuse_overwriting([output or "-", state], [source])
    check_writable(state)
    with open_table(source, reading) as table:
        say(table.summary)
        names, width = names_in(table), int(model.n_components)
        if state and state.exists():
            model, names = load_for(table, state, AdaptiveKernelPCA, settings)
            width = model.n_components_
            say(f"Resuming from {state}, after {model.n_samples_seen_:,} rows.")
        run, gaps = Run(model, names, state), Gaps(skip_gaps, reading)
        blocks, columns = gaps.blocks(table), projection_columns(width)
        write_results(run, table, blocks, lambda block: scored(block, model.track), columns, output)
    if not run.is_pipe_closed:
        gaps.report()
    run.finish()
