"""A nightly job goes on from the state that each release left. Never regenerate a fixture."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from akpca._persistence.schema import SCHEMA
from akpca._pipeline.checkpoint import CHECKPOINT_SCHEMA
from tests.pipeline.nights import account, lines
from tests.receivers import free_port, webhook

FIXTURES = Path(__file__).parents[1] / "fixtures"
# The release of format 2 monitored the first 252 rows of all.csv, with --running, while its
# receiver was down. It wrote the next-* files on the following night.
RELEASED = FIXTURES / "nightly-format-2"


@pytest.mark.parametrize("first_row", [0, 240, 252])
@pytest.mark.parametrize("version", [2, 3])
def test_no_row_and_no_message_is_lost_or_repeated(akpca, version, first_row):
    shutil.copy(FIXTURES / f"nightly-format-{version}/state.npz", "state.npz")
    shutil.copy(RELEASED / "events.jsonl", "events.jsonl")
    header, *rows = lines(RELEASED / "all.csv")
    Path("export.csv").write_text("\n".join([header, *rows[first_row:], ""]))
    files = "--state", "state.npz", "--events", "events.jsonl", "--summary", "summary"
    with webhook(port := free_port()) as requests:
        table = akpca("monitor", "export.csv", *files, "--notify", f"json://127.0.0.1:{port}").table
    released = pd.read_csv(RELEASED / "next-results.csv")
    # The index has other charts in it than the release's had, but the open alarm goes on as it did.
    shared = released.columns.drop(["index", "drift"])
    pd.testing.assert_frame_equal(table[shared], released[shared], rtol=1e-5)
    pd.testing.assert_frame_equal(table[:30], released[:30], rtol=1e-5)
    assert account().get("seen", 0) == 252 - first_row
    events, expected = (
        pd.read_json(path, lines=True)[["id", "state", "start", "end"]]
        for path in ("events.jsonl", RELEASED / "next-events.jsonl")
    )
    pd.testing.assert_frame_equal(events, expected)
    sent = [(each.json["title"], each.json["type"]) for each in requests]
    assert sent == [("state: alarm started", "failure"), ("state: alarm ended", "success")] * 3


def test_the_checkpoints_keys_are_those_of_the_format():
    own = [keys for kind, keys in CHECKPOINT_SCHEMA.items() if kind not in SCHEMA]
    listed = lines(FIXTURES / "nightly-format-3/keys.txt")
    assert sorted(" ".join(sorted(keys)) for keys in own) == listed
