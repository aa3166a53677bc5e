import csv
import io
from pathlib import Path

import pytest

import popdsl
from tests.report.made_up import TEXT, made_up_result
from tests.support import MASSES


def test_predict_prints_the_numbers_as_csv(command):
    (result := made_up_result()).save("r.nc")
    outcome = command("predict", "r.nc", "chi1", "--given", "m1=10:90:40", "--grid", "0.1,0.5", "--draws", 30)
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    assert (outcome.status, len(rows), "mock" in outcome.err) == (0, 3 * 3 * 2, True)
    by_place = {(row["channel"], float(row["m1"]), float(row["z"]), float(row["chi1"])): row for row in rows}
    expected = popdsl.predict(result, "chi1", {"m1": 50}, grid=[0.5], draws=30).rate_band.sel(
        statistic="upper", channel="fast"
    )
    assert float(by_place["fast", 50, 0.2, 0.5]["rate_upper"]) == pytest.approx(expected.item(), rel=1e-5)
    empty = by_place["total", 90, 0.2, 0.1]
    assert (empty["density_median"], float(empty["rate_median"]), float(empty["support"])) == ("", 0, 0)


@pytest.mark.parametrize(
    ("name", "start"), [("a.pdf", b"%PDF"), ("new/a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")]
)
def test_plot_writes_each_format_and_replaces_a_file_only_when_told(command, name, start):
    Path("m.pop").write_text(TEXT)
    arguments = "plot", "corner", "m.pop", "--show", "low", "--out", name
    assert command(*arguments).status == 0
    assert Path(name).read_bytes().startswith(start)
    assert "exists already" in command(*arguments).err
    assert command(*arguments, "--overwrite").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plot corner r.nc --out a.jpg", "must end in"),
        ("plot corner r.nc --show widht", "Did you mean width"),
        ("plot rates r.nc --given z=1", "no use for --given"),
        ("plot rates free.pop", "no `rate`"),
        ("plot population r.nc --given m1=10,20", "several values"),
        ("plot population r.nc free.pop --show m1 --quantity rate --draws 30", "only some"),
        ("plot corner r.nc r.nc --label a", "once for each"),
        ("plot corner missing.nc", "no such file"),
        ("predict r.nc chi1 --given m1", "as in --given"),
        ("predict r.nc chi1 --given m1=ten", "neither a list"),
        ("predict r.nc chi1 --grid 0:1:1e-9", "steps"),
        ("predict r.nc chi1 --grid nan", "cannot be nan"),
        ("predict r.nc chi1 --at truth", "no true value for width"),
        ("predict r.nc chi1 --at bets", "posterior, prior, best, truth"),
    ],
)
def test_bad_commands_are_refused(command, arguments, message):
    made_up_result().save("r.nc")
    Path("free.pop").write_text(MASSES)
    outcome = command(*arguments.split())
    assert (outcome.status, message in outcome.err) == (1, True), outcome.err
