"""`akpca fit`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from akpca._cli import options
from akpca._cli.terminal import progress, say


@options.reads_tables
def fit(
    sources: Annotated[
        list[str], Argument(metavar="FILES...", help="Tables with the same columns.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model file, or -.")
    ],
    components: Annotated[
        float, Option(metavar="NUMBER", help="A count, or a share of the variance.")
    ] = 10,
    landmarks: Annotated[int, Option(metavar="COUNT", help="More is slower and closer.")] = 256,
    half_life: options.HalfLife = None,
    kernel: options.KernelName = None,
    gamma: options.Gamma = None,
    standardize: options.Standardize = None,
    seed: Annotated[int, Option(metavar="NUMBER", help="For the choice of landmarks.")] = 0,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Summarise on this Dask cluster.")
    ] = None,
    skip_gaps: options.SkipGaps = False,
    reading: Any = None,
) -> None:
    """Kernel PCA of whole tables, in one pass and constant memory."""
    from akpca import IncrementalKernelPCA
    from akpca._cli.features import Features
    from akpca._cli.history import fit_here, fit_on_cluster, rows_of
    from akpca._cli.models import to_bytes_with
    from akpca._cli.reading import batches_of, read_table
    from akpca._estimators.model import check_settings
    from akpca._persistence.files import check_writable, is_stream, replacing
    from akpca._persistence.kinds import refusal
    from akpca._persistence.model_file import is_model_file, kind_in
    from akpca._tables import refuse_overwriting

    settings = options.given(
        n_components=options.count_or_share(components),
        n_landmarks=landmarks,
        half_life=half_life,
        kernel=kernel,
        gamma=gamma,
        standardize=standardize,
    )
    model = IncrementalKernelPCA(random_state=seed, standardize=True).set_params(**settings)
    check_settings(model)
    refuse_overwriting([output], sources)
    is_on_stdout = str(output) == "-"
    if is_on_stdout and sys.stdout.isatty():
        raise ValueError("A model file is not text. Redirect it, or give -o the name of a file.")
    if not is_on_stdout:
        check_writable(output)
        is_taken = not is_stream(output) and output.exists() and output.stat().st_size
        if is_taken and not (is_model_file(output) and kind_in(output) == type(model).__name__):
            raise refusal(output, "a model of whole tables")
    with (
        read_table(sources, reading, options.AWAITED_ROWS) as table,
        progress("Fitting") as advance,
    ):
        features = Features.of(table)
        blocks = rows_of(features, batches_of(table, reading, skip_gaps, once=False), advance)
        if scheduler:
            fit_on_cluster(model, blocks, scheduler)
        else:
            fit_here(model, blocks)
    features.report()
    with nullcontext(sys.stdout.buffer) if is_on_stdout else replacing(output) as file:
        file.write(to_bytes_with(model, features.naming) or b"")
        file.flush()
    missed = model.missed_variance_
    say(
        f"Wrote {output}: {model.n_samples_seen_:,} rows, {model.n_components_} components with "
        f"{model.explained_variance_ratio_.sum():.1%} of the variance. The landmarks miss "
        f"{missed:.1%}{'; more --landmarks would lower that' * (missed > 0.01)}."
    )
