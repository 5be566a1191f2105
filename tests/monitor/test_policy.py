import math

from akpca._monitor import tuning
from akpca._monitor.policy import Action, Policy, Signs

SIGNS = {
    ".": Signs(False),
    "n": Signs(False, True, True),
    "a": Signs(True),
    "b": Signs(True, True),
    "B": Signs(True, True, True),
    "f": Signs(True, is_known_fault=True),
}


def actions(rows, rebaseline_after=math.inf):
    policy = Policy()
    decided = [policy.decide(SIGNS[row], rebaseline_after) for row in rows]
    return {row: action for row, action in enumerate(decided) if action}


def test_news_without_an_alarm_calls_nobody():
    assert actions("..nnn..") == {}


def test_a_brief_faint_alarm_ends_unannounced():
    assert actions("aa.a" + "." * 10) == {13: Action.END_ALARM}


def test_an_alarm_is_announced_once_when_it_is_news():
    assert actions("aabbBB") == {2: Action.ANNOUNCE}


def test_a_faint_alarm_is_announced_when_it_lasts():
    assert actions("a" * 100) == {tuning.LASTING_ALARMS - 1: Action.ANNOUNCE}


def test_only_big_news_after_a_calm_escalates():
    calm = "a" * tuning.CALM_ROWS
    assert actions("b" + calm[1:] + "B") == {0: Action.ANNOUNCE}
    assert actions("b" + calm + "b") == {0: Action.ANNOUNCE}
    assert actions("b" + calm + "BB" + calm) == {
        0: Action.ANNOUNCE,
        len(calm) + 1: Action.ESCALATE,
        2 * len(calm) + 2: Action.END_ESCALATION,
    }


def test_a_known_fault_is_announced_at_once_and_never_accepted():
    assert actions("a.aa", rebaseline_after=3) == {3: Action.ACCEPT}
    assert actions("f.ff", rebaseline_after=3) == {0: Action.ANNOUNCE}
