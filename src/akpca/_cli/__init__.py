"""The `akpca` command. Each command imports the numerics itself, so that `--help` is quick."""

from typing import Annotated

import typer

import akpca
from akpca._cli import (
    demo,
    drift,
    fit,
    info,
    mark,
    monitor,
    outliers,
    retrain,
    serve,
    track,
    transform,
)
from akpca._cli.options import GroupedCommand
from akpca._cli.terminal import plain_messages

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    info.info,
    track.track,
    monitor.monitor,
    serve.serve,
    mark.mark,
    retrain.retrain,
    outliers.outliers,
    drift.drift,
    fit.fit,
    transform.transform,
):
    app.command(cls=GroupedCommand)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from akpca._core import native

        print(f"akpca {akpca.__version__} ({native.describe()})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Kernel PCA for data that keeps arriving and keeps changing.

    Results go to standard output as CSV, and messages to standard error.
    """


def main() -> None:
    with plain_messages():
        app(prog_name="akpca")
