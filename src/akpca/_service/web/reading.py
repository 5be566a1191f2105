"""The routes that change nothing."""

import time
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query
from starlette.responses import StreamingResponse

from akpca import __version__
from akpca._base.time import LONGEST, written
from akpca._service.store import curves, events
from akpca._service.web import describing, exports, views
from akpca._service.web.lookup import ASSET, EVENT, LARGEST, TheAsset, TheEvent, TheSite
from akpca._service.web.series import MAX_DRAWN, MILLISECOND, sensors_of, series_of

router = APIRouter()

_LATEST = LONGEST / MILLISECOND
_MOST_POINTS = 4000
_SEARCHED_EVENTS, _SHOWN_SIMILAR = 2000, 5
Moment = Annotated[float, Query(ge=-_LATEST, le=_LATEST, description="Milliseconds, as in Series")]


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@router.get("/site", response_model=views.Site)
def read_site(site: TheSite) -> Any:
    return {
        "name": site.settings.name,
        "version": __version__,
        "now": time.time(),
        "trouble": site.store.trouble,
        "warnings": site.roll.warnings_of(None),
        "sources": [describing.describe_source(feed) for feed in site.feeds.in_use],
    }


@router.get("/assets", response_model=list[views.Asset])
def list_assets(site: TheSite) -> Any:
    """The most pressing first."""
    return sorted(map(describing.describe_asset, site.roll.in_service), key=describing.urgency_of)


@router.get("/events", response_model=list[views.Event])
def list_events(
    site: TheSite,
    asset: str | None = None,
    limit: Annotated[int, Query(ge=0, le=LARGEST)] = 100,
    offset: Annotated[int, Query(ge=0, le=LARGEST)] = 0,
    start: Moment = -_LATEST,
    end: Moment = _LATEST,
) -> Any:
    """Those that were alerted, the latest alert first. A stretch keeps those that reach into it."""
    is_bounded = (start, end) != (-_LATEST, _LATEST)
    stretch = _in_nanoseconds(start, end) if is_bounded else None
    with site.store.reading() as db:
        found = events.latest(db, asset, limit, offset, stretch)
    return [describing.as_it_stands(event, site.roll.get(event["asset"])) for event in found]


@router.get(EVENT + "/story", response_model=views.Story)
def read_story(site: TheSite, standing: TheAsset, event: TheEvent) -> Any:
    with site.store.reading() as db:
        others = events.latest(db, standing.name, _SEARCHED_EVENTS)
        log = events.read_log(db, standing.name, event["id"])
    event = describing.as_it_stands(event, standing)
    earlier = (each for each in others if each["id"] < event["id"])
    similar = [each for each in earlier if describing.are_alike(event, each)][:_SHOWN_SIMILAR]
    similar = [describing.as_it_stands(each, standing) for each in similar]
    return event | {"log": log, "similar": similar}


@router.get(ASSET + "/summary", response_model=views.AssetSummary)
def read_summary(site: TheSite, standing: TheAsset) -> Any:
    profile = standing.profile
    with site.store.reading() as db:
        first = curves.first_time(db, standing.name)
        sensors, log = sensors_of(db, standing), events.read_log(db, standing.name)
    first = standing.arrivals.earliest if first is None else first
    windows = (period.split("..") for period in standing.maintenance)
    return describing.describe_asset(standing) | {
        "sensors": sensors,
        "first": None if first is None else written(first, 0, "local"),
        "trained_on": profile and profile.trained_on,
        "training_report": profile.training_report if profile else [],
        "warnings": standing.warnings,
        "maintenance": [{"start": start, "end": end} for start, end in windows],
        "log": log,
    }


@router.get(ASSET + "/series", response_model=views.Series)
def read_series(
    site: TheSite,
    standing: TheAsset,
    start: Moment = -_LATEST,
    end: Moment = _LATEST,
    points: Annotated[int, Query(ge=1, le=_MOST_POINTS)] = 600,
    sensor: Annotated[list[str] | None, Query(max_length=MAX_DRAWN)] = None,
) -> Any:
    """The lowest and highest value in each bucket, so that no peak is lost."""
    with site.store.reading() as db:
        return series_of(db, standing, *_in_nanoseconds(start, end), points, sensor or ())


@router.get(ASSET + "/export", response_class=CsvResponse)
def export_rows(
    site: TheSite, standing: TheAsset, start: Moment = -_LATEST, end: Moment = _LATEST
) -> CsvResponse:
    """The rows that are kept in full, as they came."""
    lines = exports.export_rows(site.store, standing.name, *_in_nanoseconds(start, end))
    return _download(lines, "rows.csv")


@router.get("/export", response_class=CsvResponse)
def export_events(site: TheSite, asset: str | None = None) -> CsvResponse:
    return _download(exports.export_events(list_events(site, asset, LARGEST)), "events.csv")


def _in_nanoseconds(*moments: float) -> tuple[int, int]:
    start, end = (round(moment * 1000) * 1000 for moment in moments)
    return start, end


def _download(lines: Iterator[bytes], name: str) -> CsvResponse:
    return CsvResponse(lines, headers={"content-disposition": f'attachment; filename="{name}"'})
