"""Where results go: tables between the page's markers, and plots beside it."""

import re
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure


def progress(message):
    print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Page:
    folder: Path
    quick: bool
    has_data: bool

    @property
    def path(self):
        return self.folder / "experiments.md"

    def table(self, name, header, rows):
        lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, *rows]]
        lines.insert(1, "|---" * len(header) + "|")
        self.text(name, "\n".join(lines))

    def lacks_data(self, name):
        """Whether a table has to be left out, in which case the page says so."""
        if not self.has_data:
            self.text(name, "Not run: it needs the public data.")
        return not self.has_data

    @contextmanager
    def figure(self, name, n_rows, n_columns, size, **options):
        """A grid of axes. The first one's labelled lines make the legend."""
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(n_rows, n_columns, squeeze=False, **options)
        yield grid
        handles, labels = grid[0, 0].get_legend_handles_labels()
        if handles:
            figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
        (self.folder / "figures").mkdir(exist_ok=True)
        figure.savefig(self.folder / "figures" / f"{name}.png", dpi=80)

    def text(self, name, text):
        between = rf"(?<=<!-- begin {name} -->\n).*?(?=<!-- end {name} -->)"
        old = self.path.read_text(encoding="utf-8")
        new, count = re.subn(between, lambda _: f"\n{text}\n\n", old, flags=re.S)
        if count != 1:
            raise SystemExit(f"{self.path} has no markers for {name!r}. Use an empty folder.")
        self.path.write_text(new, encoding="utf-8")
