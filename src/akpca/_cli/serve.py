"""`akpca serve`"""

from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from akpca._base.notes import InputError, as_key
from akpca._base.words import printable

if TYPE_CHECKING:
    from akpca._service.settings import Settings

_OF_THE_EXTRA = "fastapi", "uvicorn", "pydantic", "prometheus_client"


def serve(
    site: Annotated[
        Path | None,
        Argument(metavar="[SITE.toml]", help="The site's settings.", show_default=False),
    ] = None,
    check: Annotated[
        bool,
        Option("--check", help="Try each source, send each receiver a test message, and exit."),
    ] = False,
    demo: Annotated[bool, Option("--demo", help="Show a simulated site with faults.")] = False,
    listen: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="In place of the file's. [default: 127.0.0.1:8400]"),
    ] = None,
) -> None:
    """Watch a whole site live, and answer from a browser."""
    if demo == (site is not None) or (demo and check):
        raise ValueError("Give a settings file, as in: akpca serve site.toml. Or try --demo alone.")
    if not all(map(find_spec, _OF_THE_EXTRA)):
        raise ImportError("The service needs the extra [serve]: pip install 'akpca[serve]'")

    from akpca._service.processes import worker_context

    if not check:
        worker_context()  # its imports take as long as ours, and can run beside them
    from akpca._service.settings_file import parse_listen, read_settings

    address = None if listen is None else parse_listen(listen)
    with ExitStack() as stack:
        try:
            if site is None:
                from akpca._service.demo import open_demo

                settings = stack.enter_context(open_demo())
            else:
                settings = read_settings(site)
            if address:
                settings = replace(settings, host=address[0], port=address[1])
            (_check if check else _run)(settings)
        except InputError as error:
            raise ValueError(error.note.worded(as_key)) from None


def _run(settings: "Settings") -> None:
    from akpca._cli.narrator import word_notice
    from akpca._cli.terminal import say
    from akpca._service import run

    def announce(link: str) -> None:
        say(f"Serving {settings.name}. The link signs a browser in, so keep it to yourself.")
        print(link, flush=True)

    run.serve(settings, lambda notice: say(word_notice(notice, as_key)), announce)


def _check(settings: "Settings") -> None:
    from akpca._service.check import check

    has_failed = False
    for line, is_well in check(settings):
        print(f"{'ok' if is_well else 'FAILED':8}{printable(line)}", flush=True)
        has_failed |= not is_well
    raise Exit(int(has_failed))
