"""`akpca info`"""

import json
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from akpca._cli import options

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
    from akpca._cli.reading import batches_of, read_table
    from akpca._persistence.kinds import TIDY_TABLE, check_replaceable
    from akpca._tables import refuse_overwriting

    sources = sources or ["-"]
    is_tidy_on_stdout = str(output) == "-"
    refuse_overwriting([output, None if is_tidy_on_stdout else "-"], sources)
    if len(sources) == 1 and not output and facts.is_model_file(Path(sources[0])):
        found = facts.of_model(Path(sources[0]))
        lines = facts.model_in_words(found)
    else:
        check_replaceable(output, TIDY_TABLE)
        with read_table(sources, reading, _AWAITED_ROWS) as table:
            found = facts.of_table(table, batches_of(table, reading, True, once=True), output)
        lines = facts.table_in_words(found)
        lines = chain(lines, facts.plan_in_words(table))
    stream = sys.stderr if is_tidy_on_stdout else sys.stdout
    text = json.dumps(found) if as_json else "\n".join(map(printable, lines))
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)
