import math

from akpca._monitor import tuning
from akpca._monitor.alerts import Action, AlertPolicy, Signs

SIGNS = {
    ".": Signs(False),
    "n": Signs(False, True, True),
    "a": Signs(True),
    "b": Signs(True, True),
    "B": Signs(True, True, True),
    "f": Signs(True, is_known_fault=True),
}


def actions(rows, rebaseline_after=math.inf):
    policy = AlertPolicy()
    decided = [policy.decide(SIGNS[row], rebaseline_after) for row in rows]
    return {row: action for row, action in enumerate(decided) if action}


def test_novelty_without_an_alarm_is_not_alerted():
    assert actions("..nnn..") == {}


def test_a_brief_faint_alarm_ends_without_an_alert():
    assert actions("aa.a" + "." * 10) == {13: Action.END_ALARM}


def test_an_alarm_is_alerted_once_when_it_is_novel():
    assert actions("aabbBB") == {2: Action.ALERT}


def test_a_faint_alarm_is_alerted_when_it_lasts():
    assert actions("a" * 100) == {tuning.LASTING_ALARMS - 1: Action.ALERT}


def test_only_great_novelty_after_a_calm_escalates():
    calm = "a" * tuning.CALM_ROWS
    assert actions("b" + calm[1:] + "B") == {0: Action.ALERT}
    assert actions("b" + calm + "b") == {0: Action.ALERT}
    assert actions("b" + calm + "BB" + calm) == {
        0: Action.ALERT,
        len(calm) + 1: Action.ESCALATE,
        2 * len(calm) + 2: Action.END_ESCALATION,
    }


def test_a_known_fault_is_alerted_at_once_and_never_accepted():
    assert actions("a.aa", rebaseline_after=3) == {3: Action.ACCEPT}
    assert actions("f.ff", rebaseline_after=3) == {0: Action.ALERT}
