"""The routes by which people answer."""

from fastapi import APIRouter, HTTPException

from akpca._service.maintenance import period_of
from akpca._service.web.lookup import ASSET, EVENT, TheAsset, TheEvent, TheSite
from akpca._service.web.views import Done, Mark, Period, Remark, Snooze

router = APIRouter()


@router.post(EVENT + "/acknowledge")
def acknowledge(site: TheSite, standing: TheAsset, event: TheEvent) -> Done:
    """It stops the reminders."""
    return Done(effect=site.answers.acknowledge(standing, event["id"]))


@router.post(EVENT + "/mark")
def mark(site: TheSite, standing: TheAsset, event: TheEvent, mark: Mark) -> Done:
    """It takes effect at once, and acknowledges the event too."""
    return Done(effect=site.answers.mark(standing, event["id"], mark.verdict, mark.note))


@router.delete(EVENT + "/mark")
def take_back_mark(site: TheSite, standing: TheAsset, event: TheEvent) -> Done:
    if event["mark"] is None:
        return Done(effect="It has no mark.")
    return Done(effect=site.answers.mark(standing, event["id"], None, None))


@router.post(EVENT + "/note")
def note(site: TheSite, standing: TheAsset, event: TheEvent, remark: Remark) -> Done:
    return Done(effect=site.answers.note(standing, event["id"], remark.note))


@router.post(ASSET + "/snooze")
def snooze(site: TheSite, standing: TheAsset, snooze: Snooze) -> Done:
    """Its messages wait. Those of events that still go on are sent when it ends."""
    return Done(effect=site.answers.snooze(standing, snooze.seconds))


@router.post(ASSET + "/maintenance")
def add_window(site: TheSite, standing: TheAsset, window: Period) -> Done:
    """Rows of that time that have not come yet count as stopped, and silence is not alerted."""
    period = period_of(window.start, window.end)
    return Done(effect=site.answers.add_window(standing, period, window.note))


@router.delete(ASSET + "/maintenance")
def remove_window(site: TheSite, standing: TheAsset, start: str, end: str) -> Done:
    if (period := period_of(start, end)) not in standing.maintenance:
        raise HTTPException(404, "It has no such window. Its summary lists them.")
    return Done(effect=site.answers.remove_window(standing, period))


@router.post(ASSET + "/retrain")
def retrain(site: TheSite, standing: TheAsset, stretch: Period) -> Done:
    """On the rows of that stretch, with the sensors that they have. Events and marks stay."""
    period = period_of(stretch.start, stretch.end)
    return Done(effect=site.answers.retrain(standing, period, stretch.note))


@router.post(ASSET + "/retire")
def retire(site: TheSite, standing: TheAsset) -> Done:
    """It is not listed, nor missed, until its next row. Nothing is deleted."""
    return Done(effect=site.answers.retire(standing))
