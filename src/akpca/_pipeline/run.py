"""A run of the monitor, from its inputs to its account. A front end starts here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from akpca._base.notes import Note
from akpca._base.words import counted
from akpca._persistence import kinds
from akpca._persistence.files import check_writable
from akpca._persistence.kinds import check_replaceable
from akpca._pipeline.account import Account
from akpca._pipeline.asset import Outcome
from akpca._pipeline.fleet import Fleet, Roster
from akpca._pipeline.follow import Advance, Follower
from akpca._pipeline.intake import IF_SET_BACK
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Listener, Notice, Voice, limit_reviews
from akpca._pipeline.site import Outputs, open_site
from akpca._pipeline.sources.identity import identify
from akpca._pipeline.sources.pipe import is_pipe
from akpca._pipeline.stopping import Stop
from akpca._pipeline.workers import Workplace
from akpca._tables import refuse_overwriting
from akpca.report._fleet import Standing, ranked, write_fleet
from akpca.report._page import heading_of, write_report

Outcomes = dict[str | None, Outcome]

_LISTED_ASSETS = 20


class Verdict(NamedTuple):
    account: Account
    is_alarming: bool  # an event was alerted in this run, or an alerted one goes on
    is_pipe_closed: bool  # that of the results


def run_monitor(
    paths: Sequence[str],
    job: Job,
    outputs: Outputs,
    workplace: Workplace,
    listener: Listener,
    stop: Stop,
    advance: Advance,
) -> Verdict:
    """If it raises, a run on files has changed nothing. Lesser errors go to the listener."""
    _check_outputs(paths, job, outputs)
    voice = Voice(limit_reviews(listener))
    is_live = any(map(is_pipe, paths)) and not workplace.scheduler
    with open_site(job, outputs, voice, is_live=is_live) as site, TemporaryDirectory() as scratch:
        known = (record for each in site.checkpoints.values() for record in each.files)
        inputs = identify(paths, known, (job.reading, job.by), has_state=job.state is not None)
        roster, rejected = Roster(site, Path(scratch)), Counter[str]()
        if job.by and not is_live:
            outcomes = Fleet(site, roster, stop, advance).run(inputs, rejected, workplace)
        else:
            outcomes = Follower(site, roster, stop, advance).run(inputs, rejected)

        account = sum((each.account for each in outcomes.values()), Account(reasons=rejected))
        summary: dict[str, object] = {**account.to_json()}
        if job.by:
            summary["assets"] = {name: each.account.to_json() for name, each in outcomes.items()}
        report = outputs.report
        if report and not account.n_new and report.exists():
            report = None  # it is that of the run which had these rows
        has_report = report is not None and _write_report(report, paths, job, outcomes)
        site.commit(summary, has_new_rows=account.n_new > 0, is_whole=not stop.is_requested)

    if not site.results.is_pipe_closed:
        for notice in _summarise_fleet(outcomes) if job.by else _summarise(None, outcomes[None]):
            listener(notice)
    if has_report:
        voice.tell(Note(f"Wrote {report}."))
    if account.is_blind and not stop.is_requested:
        voice.fail(_explain_blindness(account))
    is_alarming = any(map(_is_alarming, outcomes.values()))
    return Verdict(account, is_alarming, site.results.is_pipe_closed)


def _check_outputs(paths: Sequence[str], job: Job, outputs: Outputs) -> None:
    """Refuse now what could only fail, or do harm, after a long run."""
    results, report, summary, events = (
        outputs.results,
        outputs.report,
        outputs.summary,
        outputs.events,
    )
    inputs = [*paths, job.train_file, job.truth_file]
    refuse_overwriting([results or "-", job.state, report, summary, events], inputs)
    check_writable(None if str(results) == "-" else results, report, summary)
    check_writable(None if job.by else job.state, None if events and events.exists() else events)
    check_replaceable(results, kinds.RESULTS)
    check_replaceable(report, kinds.REPORT)
    check_replaceable(summary, kinds.SUMMARY)
    check_replaceable(events, kinds.EVENTS)


def _is_alarming(outcome: Outcome) -> bool:
    return bool(outcome.account.alerts or outcome.findings.n_open)


def _explain_blindness(account: Account) -> Note:
    fact = "There were new rows, but nothing was monitored:"
    if account.late >= account.rejected:
        return Note(f"{fact} they are older than the rows monitored so far.", IF_SET_BACK)
    [(reason, _)] = account.reasons.most_common(1)
    return Note(f"{fact} they were rejected, most for this reason: {reason.rstrip('.')}.")


def _rank(outcomes: Outcomes) -> list[Standing]:
    standings = [
        Standing(
            asset=name or "",
            error=error and error.fact,
            n_rows=findings.n_rows,
            n_alarms=findings.n_alarms,
            n_started=account.alerts,
            n_open=findings.n_open,
            severity=findings.severity,
            peaks=findings.peaks,
            summary=[note.fact for note in findings.summary],
            chapter=findings.chapter,
        )
        for name, (account, findings, error) in outcomes.items()
    ]
    return ranked(standings)


def _write_report(path: Path, paths: Sequence[str], job: Job, outcomes: Outcomes) -> bool:
    if job.by:
        write_fleet(path, heading_of(paths), _rank(outcomes))
    elif chapter := outcomes[None].findings.chapter:
        write_report(path, heading_of(paths), chapter)
    else:
        return False  # it was stopped during training
    return True


def _summarise(asset: str | None, outcome: Outcome) -> Iterator[Notice]:
    for i, note in enumerate(outcome.findings.summary):
        yield Notice(asset if i == 0 else None, "info", note)


def _summarise_fleet(outcomes: Outcomes) -> Iterator[Notice]:
    n_alarming = sum(map(_is_alarming, outcomes.values()))
    fact = f"{counted(len(outcomes), 'asset')}, {n_alarming:,} with alerted events"
    if n_broken := sum(each.error is not None for each in outcomes.values()):
        fact += f"; {n_broken:,} could not be monitored"
    yield Notice(None, "info", Note(f"{fact}."))
    notable = [each.asset for each in _rank(outcomes) if each.is_alarming or len(each.summary) > 1]
    for asset in notable[:_LISTED_ASSETS]:
        yield from _summarise(asset, outcomes[asset])
    if len(notable) > _LISTED_ASSETS:
        more = Note(f"And {len(notable) - _LISTED_ASSETS:,} more.", "{report} lists them all.")
        yield Notice(None, "info", more)
