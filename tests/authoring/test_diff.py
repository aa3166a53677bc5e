import popdsl
from tests.support import MASSES


def changes(one, other):
    return str(popdsl.diff(popdsl.parse(MASSES + one), popdsl.parse(MASSES + other))).split("\n")[3:]


def test_a_changed_prior_is_all_that_shows():
    path = "models/channels/model_I.pop"
    difference = popdsl.diff(path, popdsl.load(path, set="HBH.m_t ~ Uniform(20, 80)"))
    assert str(difference).split("\n")[3:] == [
        "channel HBH",
        "- param m_t ~ Uniform(10, 100)",
        "+ param m_t ~ Uniform(20, 80)",
    ]
    assert not popdsl.diff(path, popdsl.parse(popdsl.bundle(path)))


def test_a_change_shows_where_it_is_made():
    text = "fn f(x) = x / {}; param s = 1; let t = f(s); for i in 1, 2 {{ chi[i] ~ Normal(0, t) }}"
    assert changes(text.format(2), text.format(3)) == ["top level", "- fn f(x) = x / 2", "+ fn f(x) = x / 3"]


def test_a_rewording_beside_a_change_does_not_show():
    assert changes("chi1 ~ Normal(0, 2)", "param s = 2; chi1 ~ Normal(0, s); guard variance < 4") == [
        "guards",
        "- guard variance < 1",
        "+ guard variance < 4",
    ]


def test_one_arm_of_a_mix():
    text = "chi1 ~ mix {{ 0.3: Beta(2, {}); else: Uniform(0, 1) }}"
    assert changes(text.format(2), text.format(3))[1:] == [
        "  chi1 ~ mix {",
        "-   0.3: Beta(2, 2)",
        "+   0.3: Beta(2, 3)",
        "    else: Uniform(0, 1)",
        "  }",
    ]


def test_what_a_loop_defines_stays_with_its_turn():
    text = "for i in 1 {{ let s = {}; chi[i] ~ Normal(0, s) }}; for i in 2 {{ let s = {}; chi[i] ~ Normal(0, s) }}"
    assert changes(text.format(1, 2), text.format(2, 1))[1:4] == [
        "  chi1 ~ Normal(0, s)",
        "-   where s = 1",
        "+   where s = 2",
    ]


def test_a_renamed_channel_is_compared_with_its_namesake():
    difference = popdsl.diff("models/channels/hbh.pop", "models/channels/agn.pop")
    subjects = {change.subject for change in difference.changes}
    assert {"name", "delta_0", "cos_tilt1"} <= subjects
    assert not {"m_t", "R0", "chi1"} & subjects
