"""Trying a site's sources and receivers. It leaves the store alone, so the service may run."""

import os
from collections.abc import Iterator

from akpca._base.notes import InputError, Note, as_key
from akpca._base.words import counted
from akpca._pipeline.message import Message
from akpca._pipeline.sinks.recipients import Recipient, load_recipients
from akpca._service.settings import Settings
from akpca._service.sources import Source, SourceError

Finding = tuple[str, bool]  # a line, and whether all is well


def check(settings: Settings) -> Iterator[Finding]:
    n_sources = counted(len(settings.sources), "source")
    yield f"The settings are valid, with {n_sources} besides HTTP.", True
    yield _check_folder(settings)
    for source in settings.sources:
        yield _check_source(source, settings)
    yield from _check_receivers(settings)


def _check_folder(settings: Settings) -> Finding:
    nearest = next(each for each in (settings.data, *settings.data.parents) if os.path.exists(each))  # noqa: PTH110
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return f"The data folder {settings.data} can be written.", True
    return f"The data folder {settings.data} cannot be written. Check who owns {nearest}.", False


def _check_source(source: Source, settings: Settings) -> Finding:
    name = f"Source {source.name}"
    job = settings.of(getattr(source, "asset", None) or "").job
    try:
        return f"{name}: {source.check(job)}", True
    except InputError as error:
        return f"{name}: {error.note.worded(as_key)}", False
    except SourceError as error:
        return f"{name}: {error}", False
    except Exception as error:  # its text may hold an address, with a password
        return f"{name}: It has failed with a {type(error).__name__}.", False


def _check_receivers(settings: Settings) -> Iterator[Finding]:
    """An address that several assets share is tried once."""
    sections = {"[defaults]": settings.defaults} | settings.assets
    tried: set[str] = set()
    for owner, section in sections.items():
        for number, address in enumerate(section.receivers, 1):
            if address in tried:
                continue
            tried.add(address)
            name, warnings = f"Receiver {number} of {owner}", list[Note]()
            for recipient in load_recipients([address], warnings.append):
                yield _send_test(recipient, name, settings.name)
            if warnings:
                yield f"{name} has an invalid recipient, who gets nothing. Correct it.", False
    if not tried:
        yield "There is no receiver, so alerts are shown only on the page.", True


def _send_test(recipient: Recipient, name: str, site: str) -> Finding:
    name = f"{name} ({recipient.service.service_name})"
    body = f"This is a test of the messages from {site}. Nothing is wrong."
    # As the end of an event, for which a pager wakes nobody.
    reply = recipient.send(Message(f"{site}: a test", body, is_start=False, key="test"))
    if reply.is_taken:
        return f"{name}: A test message was sent.", True
    cause = f"refused, with status {reply.status}" if reply.status else "not delivered"
    return f"{name}: A test message was {cause}. Check its address and login.", False
