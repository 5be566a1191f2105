"""The alert policy, on a letter for each row."""

from akpca._base.time import HOUR, MINUTE, SECOND
from akpca._monitor import tuning
from akpca._monitor.alerts import Action, AlertPolicy, Signs, lasting_rows

SIGNS = {
    "a": Signs(1.2),
    "L": Signs(12.0),
    "H": Signs(90.0),
    "n": Signs(1.2, is_novel=True),
    "s": Signs(1.2, has_step=True),
    "f": Signs(1.2, is_known_fault=True),
    "r": Signs(12.0, is_repeat=True),
    "e": Signs(12.0, is_novel=True, is_expected=True),
}


def run(rows):
    policy = AlertPolicy()
    decided = [policy.pass_quiet_row() if row == "." else policy.decide(SIGNS[row]) for row in rows]
    return policy, {row: action for row, action in enumerate(decided) if action != Action.NOTHING}


def actions(rows):
    return run(rows)[1]


def test_a_brief_faint_alarm_ends_without_an_alert():
    assert actions("aa.a" + "." * 10) == {13: Action.END_ALARM}


def test_an_alarm_is_alerted_once_when_it_is_novel_or_a_known_fault():
    assert actions("aannnn") == actions("aaffff") == {2: Action.ALERT}


def test_an_alarm_is_alerted_when_it_lasts_and_sooner_if_it_is_large():
    assert actions("a" * 100) == {tuning.LASTING_ALARMS - 1: Action.ALERT}
    assert actions("L" * 100) == {tuning.LARGE_ALARMS - 1: Action.ALERT}


def test_an_expected_alarm_is_not_alerted_until_it_outlasts_its_excuse():
    assert actions("e" * 200) == {}
    assert actions("e" * 200 + "L" * 50) == {199 + tuning.LARGE_ALARMS: Action.ALERT}


def test_something_novel_escalates_only_after_a_calm_and_a_step_sooner():
    calm = "a" * tuning.CALM_ROWS
    assert actions("n" + calm[1:] + "n") == {0: Action.ALERT}
    assert actions("n" + calm + "nn" + calm) == {
        0: Action.ALERT,
        len(calm) + 1: Action.ESCALATE,
        2 * len(calm) + 2: Action.END_ESCALATION,
    }
    assert actions("n" + "a" * 10 + "s") == {0: Action.ALERT, 11: Action.ESCALATE}


def test_severity_and_trend_follow_the_size_and_worsening_is_alerted():
    stages = "n" + "a" * 300, "L" * 60, "L" * 900, "H" * 100, "a" * 100
    policies = [run("".join(stages[: n + 1]))[0] for n in range(len(stages))]
    assert [each.severity for each in policies[:4]] == ["low", "medium", "high", "high"]
    assert [each.trend for each in policies] == ["steady", "rising", "steady", "rising", "falling"]
    assert list(actions("".join(stages)).values()).count(Action.WORSEN) == 2


def test_repeats_hold_one_event_open_which_is_alerted_once_it_recurs():
    policy, found = run(("r" * 10 + "." * 40) * 5 + "." * 60)
    assert found == {50 * (tuning.RECURRENCES - 1): Action.ALERT, 309: Action.END_ALARM}
    assert policy.n_bursts == 5


def test_an_alarm_lasts_after_60_rows_or_4_hours_but_no_fewer_than_15_rows():
    steps = 0, SECOND, 10 * MINUTE, HOUR
    assert [lasting_rows(step) for step in steps] == [60, 60, 24, 15]
