"""`akpca info`"""

import json
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from akpca._cli import options
from akpca._cli.terminal import say

_AWAITED_ROWS = 10_000  # of a pipe, to judge its columns by: no answer is due before its end


@options.reads_tables
def info(
    sources: options.Sources = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the tidy table as CSV.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Answer in JSON.")] = False,
    reading: Any = None,
) -> None:
    """Say how a table is understood, or what a model file holds."""
    from akpca._base.words import printable
    from akpca._cli import facts
    from akpca._cli.legacy_rows import open_table
    from akpca._tables import refuse_overwriting

    sources = sources or ["-"]
    is_tidy_on_stdout = str(output) == "-"
    refuse_overwriting([output, None if is_tidy_on_stdout else "-"], sources)
    if len(sources) == 1 and not output and facts.is_model_file(Path(sources[0])):
        found = facts.of_model(Path(sources[0]))
        lines = facts.model_in_words(found)
    else:
        with open_table(sources, reading, n_awaited=_AWAITED_ROWS) as table:
            say(*table.summaries)
            found = facts.of_table(table, output)
        lines = facts.table_in_words(found)
        lines = chain(lines, facts.plan_in_words(table))
    stream = sys.stderr if is_tidy_on_stdout else sys.stdout
    text = json.dumps(found) if as_json else "\n".join(map(printable, lines))
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)
