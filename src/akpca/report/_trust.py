"""Whether to rely on the monitor, as one sentence."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from akpca._base.words import counted
from akpca._monitor.backtest import Backtest
from akpca._monitor.training.review import ENOUGH
from akpca.report._run import Run
from akpca.report._text import listed

MUCH_ALARM = 0.1  # of the rows: a new fault then often comes while an alarm is on already
MANY_GAPS = 0.1  # of a sensor's rows, or of all rows
_MOST = 0.5

Answer = Literal["Yes", "In part", "No"]


class Trust(NamedTuple):
    answer: Answer
    reason: str


class _Doubt(NamedTuple):
    is_grave: bool
    clause: str


def judge_trust(run: Run, unwatched: list[str], backtest: Backtest | None) -> Trust:
    """`unwatched` names the sensors that failed, or were often empty."""
    if run.n_unscored == run.n_rows:
        return Trust("No", "it had no row to judge")
    doubts = [*_doubt_backtest(backtest), *_doubt_run(run, unwatched)]
    if grave := [doubt.clause for doubt in doubts if doubt.is_grave]:
        return Trust("No", "; ".join(grave))
    if doubts:
        return Trust("In part", "; ".join(doubt.clause for doubt in doubts))
    sound = "it had enough training and its sensors worked"
    if backtest and backtest.incidents:
        return Trust("Yes", f"{sound}, and it missed no known incident")
    return Trust("Yes", f"{sound}, though this run did not test it on known incidents")


def _doubt_backtest(backtest: Backtest | None) -> Iterator[_Doubt]:
    if backtest is None:
        return
    if backtest.n_missed:
        incidents = counted(len(backtest.incidents), "known incident")
        is_grave = backtest.n_missed > _MOST * len(backtest.incidents)
        yield _Doubt(is_grave, f"it missed {backtest.n_missed:,} of {incidents}")
    n_false = len(backtest.false_events)
    if n_false > backtest.n_found:
        yield _Doubt(False, f"{counted(n_false, 'alert')} matched no known incident")


def _doubt_run(run: Run, unwatched: list[str]) -> Iterator[_Doubt]:
    blind_share = run.n_unscored / run.n_rows
    if blind_share > MANY_GAPS:
        yield _Doubt(blind_share > _MOST, f"it could not judge {blind_share:.0%} of the rows")
    alarm_share = run.n_alarms / (run.n_rows - run.n_unscored)
    if alarm_share > MUCH_ALARM:
        clause = f"it was in alarm for {alarm_share:.0%} of the rows, which can hide a new fault"
        yield _Doubt(alarm_share > _MOST, clause)
    if unwatched:
        yield _Doubt(False, f"it could not watch {listed(unwatched, most=3)} for a time")
    if ENOUGH not in run.monitor.training_report_:
        yield _Doubt(False, "its training may not be enough")
