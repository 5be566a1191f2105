"""The loop of `track` and `transform`, which answers each row with its scores."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from akpca._base.arrays import Floats
from akpca._base.batch import Batch
from akpca._cli.features import Features
from akpca._cli.stopping import stop_on_signals
from akpca._cli.terminal import discard_output, progress
from akpca._core.subspace import Projection
from akpca._pipeline.sinks.results import Results, rename_clashes
from akpca._pipeline.stopping import Autosave
from akpca._pipeline.stores.state_file import StateFile
from akpca._tables import format_header, format_rows


def write_scores(
    batches: Iterable[Batch],
    features: Features,
    labels: tuple[str, ...],
    score: Callable[[Floats], Projection],
    n_components: int,
    output: Path | None,
    store: StateFile | None = None,
    to_bytes: Callable[[], bytes | None] = lambda: None,
) -> None:
    """As for a monitor, the state is saved last for files, and every few seconds for a pipe."""
    columns = [*(f"pc{i + 1}" for i in range(n_components)), "t2", "spe"]
    header = format_header([*rename_clashes(labels, columns), *columns])
    is_live, state = features.table.fraction_read is None, store.path if store else None
    is_unsaved = False

    def stage(*, is_unfinished: bool) -> None:
        nonlocal is_unsaved
        results.sync(is_unfinished=is_unfinished and store is not None)
        if store and is_unsaved and (content := to_bytes()):
            store.stage(None, content)
        is_unsaved = False

    def save() -> None:
        if store:
            stage(is_unfinished=True)
            store.commit()

    with stop_on_signals(state) as stop, ExitStack() as files:
        results = Results(output, files, is_live=is_live, is_resumed=bool(state and state.exists()))
        with (
            Autosave(save if is_live else None) as autosave,
            progress("Reading", writes_to_stdout=output is None) as advance,
        ):
            for batch in stop.cut_short(features.count_gaps(batches)):
                with autosave.step():
                    results.write(header, format_rows(batch.labels, features.scored(batch, score)))
                    is_unsaved = True
                    if is_live and state and not state.exists():
                        save()
                advance(batch.n_rows, features.table.fraction_read)
                if results.is_pipe_closed:
                    discard_output()
                    break
        results.write(header, b"")
        stage(is_unfinished=stop.is_requested)
        results.publish()
        if store:
            store.commit()
        if not stop.is_requested:
            results.mark_finished()
        if not results.is_pipe_closed:
            features.report()
