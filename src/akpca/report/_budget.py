"""How much a report keeps, which bounds its memory and its page."""

from typing import NamedTuple

from akpca._monitor.events import MAX_EVENTS

MAX_CHARTED_ASSETS = 200
_FEWEST_STEPS = 64  # of a sensor's chart, however many sensors there are


class Budget(NamedTuple):
    n_buckets: int = 8192  # of the index and of the drift, each with two points
    n_steps: int = 2**19  # of all sensors' charts together: about 4 MB
    n_events: int = MAX_EVENTS
    n_traced: int = 100  # events around which every row is kept
    n_breaks: int = 2000
    n_scores: int = 1000

    def shared_by(self, n_assets: int) -> "Budget":
        """A fleet's page may be about twice as large as one asset's."""
        share = min(2 / min(n_assets, MAX_CHARTED_ASSETS), 1)
        least = Budget(256, 0, 100, 2, 100, 100)
        parts = zip(self, least, strict=True)
        return Budget(*(max(int(most * share), low) for most, low in parts))

    def steps_for(self, n_sensors: int) -> int:
        """The number of steps in each sensor's chart. It is even, as steps merge in pairs."""
        return 2 * min(max(self.n_steps // n_sensors, _FEWEST_STEPS) // 2, self.n_buckets)
