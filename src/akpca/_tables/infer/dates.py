"""What the dates of one file leave open, the other files or an earlier run may settle."""

from dataclasses import replace

import numpy as np

from akpca._tables.infer.span import with_years
from akpca._tables.options import Precedent
from akpca._tables.plan import ReadPlan, Timing


def settle_dates(plans: list[ReadPlan], precedent: Precedent) -> list[ReadPlan]:
    timings = {i: plan.timing for i, plan in enumerate(plans) if plan.timing}
    order, is_sure = _date_order(list(timings.values()), precedent)
    timings = {i: each.with_date_order(order, is_sure=is_sure) for i, each in timings.items()}
    if yearless := {i: each for i, each in timings.items() if each.clock.lacks_year}:
        dated = with_years(list(yearless.values()), precedent.latest_time)
        timings |= dict(zip(yearless, dated, strict=True))
    return [replace(plan, timing=timings.get(i)) for i, plan in enumerate(plans)]


def _date_order(timings: list[Timing], precedent: Precedent) -> tuple[str, bool]:
    """For dates such as 03/04: as the files that are sure, as before, or as lie closest."""
    orders = next((list(each.starts) for each in timings if each.clock.rival), [])
    sure = [each.clock.note for each in timings if not each.clock.rival]
    sure = [order for order in sure if order in orders]
    if sure:
        return sure[0], True
    if precedent.is_order_sure and precedent.date_order:
        return precedent.date_order, True

    def spread(order: str) -> int:
        return int(np.ptp([each.starts.get(order, each.start) for each in timings]))

    return precedent.date_order or min(orders, key=spread, default=""), False
