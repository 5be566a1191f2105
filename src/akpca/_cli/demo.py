"""`akpca demo`"""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    report: Annotated[Path, Option(metavar="FILE", help="Where to write the report.")] = Path(
        "akpca-demo.html"
    ),
) -> None:
    """Track and monitor simulated processes, and write a report. Needs no data."""
    from rich.console import Console

    from akpca._cli.race import tracking_race
    from akpca._cli.showcase import monitoring_showcase
    from akpca._cli.terminal import say
    from akpca._persistence.files import check_writable
    from akpca._persistence.kinds import REPORT, check_replaceable

    check_writable(report)
    check_replaceable(report, REPORT)
    console = Console()
    console.print(tracking_race(), "")
    console.print(monitoring_showcase(report))
    say(f"Wrote {report}. Open it in a browser.")
