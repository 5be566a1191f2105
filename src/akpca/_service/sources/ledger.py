"""`Ledger`: the digests of what a source has delivered lately, kept in its cursor."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

_KEY = "ledger "  # and the page's number
_FLOOR = "floor"
_PAGE_SIZE = 500  # the open page is written again with each delivery
_DIGEST_BYTES = 9


class _Page(NamedTuple):
    latest: int  # of its entries' times
    digests: list[str]


def digest_of(content: bytes) -> str:
    return b64encode(blake2b(content, digest_size=_DIGEST_BYTES).digest()).decode()


class Ledger:
    """Past `capacity` entries it forgets the oldest. It knows all that are later than `floor`."""

    def __init__(self, cursor: Mapping[str, Any], capacity: int) -> None:
        self._most_pages = max(capacity // _PAGE_SIZE, 1) + 1  # with the open one
        self.floor: int | None = cursor.get(_FLOOR)
        self._pages = {
            int(key.removeprefix(_KEY)): _Page(page[0], page[1].split())
            for key, page in cursor.items()
            if key.startswith(_KEY)
        }
        self._counts = Counter(each for page in self._pages.values() for each in page.digests)

    def __contains__(self, digest: str) -> bool:
        return digest in self._counts

    def add(self, entries: Sequence[tuple[int, str]]) -> dict[str, Any]:
        """Each is a time and a digest. Returns the keys of the cursor that have changed."""
        number, changed = max(self._pages, default=0), set()
        for time, digest in entries:
            number += number in self._pages and len(self._pages[number].digests) >= _PAGE_SIZE
            latest, digests = self._pages.get(number) or _Page(time, [])
            digests.append(digest)
            self._pages[number] = _Page(max(latest, time), digests)
            self._counts[digest] += 1
            changed.add(number)
        while len(self._pages) > self._most_pages:
            oldest = min(self._pages.keys() - {number}, key=lambda n: self._pages[n].latest)
            self._forget(oldest)
            changed.add(oldest)
        return {f"{_KEY}{n}": self._spell(n) for n in changed} | {_FLOOR: self.floor}

    def _forget(self, number: int) -> None:
        latest, digests = self._pages.pop(number)
        self.floor = latest if self.floor is None else max(self.floor, latest)
        for digest in digests:
            self._counts[digest] -= 1
            if not self._counts[digest]:
                del self._counts[digest]

    def _spell(self, number: int) -> list[Any] | None:
        page = self._pages.get(number)
        return [page.latest, " ".join(page.digests)] if page else None
