"""The route by which rows come."""

import asyncio
import re
from contextlib import nullcontext
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from akpca._service import limits
from akpca._service.feeds import HTTP
from akpca._service.records import Record, check_size, parse_json, records_of
from akpca._service.site import Site
from akpca._service.store import facts
from akpca._service.store.database import StoreError
from akpca._service.store.journal import Entry
from akpca._service.tables import records_of_table
from akpca._service.web.lookup import ASSET
from akpca._service.web.views import Accepted

router = APIRouter()

_QUICK_BYTES = 10_000  # of JSON. Handing less to a thread would take longer than reading it.
# Reading takes many times a body's size in memory, so large ones take turns.
_LARGE_BYTES, _LARGE_READS = 2**20, asyncio.Semaphore(2)
_JSON_START = re.compile(rb"\s*[\[{]")
_WAITS, _WAIT_SECONDS = 100, 0.2  # for scoring that is far behind
_ROW = {
    "type": "object",
    "required": ["time"],
    "properties": {"time": {"type": ["string", "number"], "format": "date-time"}},
    "additionalProperties": {"type": ["number", "string", "boolean", "null"]},
    "examples": [{"time": "2024-03-01T12:00:00Z", "flow": 12.5}],
}
_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": _ROW}},
        "text/csv": {"schema": {"type": "string"}},
    },
}


@router.post(ASSET + "/rows", openapi_extra={"requestBody": _BODY})
async def receive_rows(asset: str, request: Request) -> Accepted:
    """It answers once they are durable. Sending them again is harmless."""
    return await take_rows(request.app.state.site, asset, request)


async def take_rows(site: Site, asset: str, request: Request) -> Accepted:
    site.roll.check_room_for(asset)
    body = await request.body()
    # curl calls any body a form, so the type alone does not tell.
    kind = request.headers.get("content-type", "")
    is_json = "json" in kind or ("csv" not in kind and bool(_JSON_START.match(body)))
    read = partial(_read, site, asset, body, is_json)
    is_quick = is_json and len(body) <= _QUICK_BYTES
    await _wait_for_room(site, asset)
    async with _LARGE_READS if len(body) > _LARGE_BYTES else nullcontext():
        records, entries, habits = read() if is_quick else await run_in_threadpool(read)
    keep_habits = (lambda db: facts.write(db, facts.HABITS, {asset: habits})) if habits else None
    await asyncio.wrap_future(site.roll.enter(entries, keep_habits))
    site.feeds.http.count(records)
    if habits and (standing := site.roll.get(asset)):
        standing.habits = habits
    return Accepted(rows=len(records))


def _read(
    site: Site, asset: str, body: bytes, is_json: bool
) -> tuple[list[Record], list[Entry], dict[str, Any]]:
    job, standing = site.settings.of(asset).job, site.roll.get(asset)
    habits: dict[str, Any] = {}
    if is_json:
        records = records_of(parse_json(body), job.reading)
    else:
        warn = partial(site.roll.warn, asset)
        records, habits = records_of_table(body, job, standing.habits if standing else {}, warn)
        check_size(len(records), limits.MAX_ROWS, "rows")
    return records, site.roll.entries_of(asset, HTTP, records), habits


async def _wait_for_room(site: Site, asset: str) -> None:
    for _ in range(_WAITS):
        if not site.roll.is_far_behind(asset):
            return
        await asyncio.sleep(_WAIT_SECONDS)
    raise StoreError("This asset's earlier rows are still being scored. Send these again later.")
