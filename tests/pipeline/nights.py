"""A nightly job, for the tests of the pipeline."""

import json
from pathlib import Path

CLASSES = "trained", "scored", "stopped", "seen", "late", "rejected"
FILES = "--state", "state", "--events", "events", "--summary", "summary"


def account(path="summary"):
    """The counts that are not 0. They have to add up."""
    counts = json.loads(Path(path).read_text())
    assert counts["read"] == sum(counts[name] for name in CLASSES)
    return {name: counts[name] for name in (*CLASSES, "alerts") if counts[name]}


def lines(path):
    return Path(path).read_text().splitlines()


def rows_of(outcome):
    assert outcome.code == 0, outcome.err
    return outcome.out.splitlines()[1:]


def export(**frames):
    for name, frame in frames.items():
        frame.to_csv(name, index=False)
