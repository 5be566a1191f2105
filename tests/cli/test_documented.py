import re
import shlex
from pathlib import Path

import pytest

from tests.test_docs import PAGES


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return re.findall(r"^akpca (.*)", "".join(blocks), re.M)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_in_the_docs_run(page, akpca, plant):
    plant[:400].to_csv("normal.csv", index=False)
    plant[400:].to_csv("today.csv", index=False)
    text = page.read_text(encoding="utf-8")
    for name, content in re.findall(r"This `(\S+)`.*?^```csv\n(.*?)^```", text, re.M | re.S):
        Path(name).write_text(content, encoding="utf-8")
    for command in commands(page):
        outcome = akpca(*shlex.split(command, comments=True))
        for shown in re.findall(
            rf"{re.escape(command)}\n```\s*```text\n(.*?)^```", text, re.M | re.S
        ):
            assert outcome.err + outcome.out == shown
        assert outcome.code == 0, f"{command}: {outcome.err}"
