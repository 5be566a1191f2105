"""What the routes find by their paths."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request

from akpca._base.words import printable, shown
from akpca._service.site import Site
from akpca._service.standing import Standing
from akpca._service.store import events

ASSET = "/assets/{asset:path}"  # a name may hold a slash
EVENT = ASSET + "/events/{id}"
LARGEST = 2**53  # of a number in a request, which both JSON and SQLite hold


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]


def find_asset(site: Site, name: str) -> Standing:
    if (standing := site.roll.get(name)) is None:
        raise HTTPException(404, printable(f"There is no asset {shown(name)}. See /api/assets."))
    return standing


async def _asset(site: TheSite, asset: str) -> Standing:
    return find_asset(site, asset)


TheAsset = Annotated[Standing, Depends(_asset)]


def _event(site: TheSite, standing: TheAsset, id: Annotated[int, Path(ge=0, le=LARGEST)]) -> Any:
    with site.store.reading() as db:
        event = events.find(db, standing.name, id)
    if event is None:
        raise HTTPException(404, f"{shown(standing.name)} has no event {id}. See /api/events.")
    return event


TheEvent = Annotated[dict[str, Any], Depends(_event)]
