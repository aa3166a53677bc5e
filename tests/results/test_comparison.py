"""Comparisons of results whose records are set by hand."""

import csv
import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

import popdsl
from popdsl.likelihood.guard_report import GuardReport

BASE = popdsl.open_result(Path(__file__).with_name("format-1.nc"))
LN10 = math.log(10)
NO_EVIDENCE = dict.fromkeys(
    ["log_evidence", "log_evidence_error", "max_log_likelihood", "log_mean_likelihood"]
)


def result(title, gain=0.0, guards=("variance < 1",), data=None, **fields):
    fields = {
        "title": title,
        "log_evidence": -50 + gain * LN10,
        "log_evidence_error": 0.03 * LN10,
        "max_log_likelihood": -40 + 2 * gain * LN10,
        "log_mean_likelihood": -45 + 3 * gain * LN10,
        "effective_volume": 0.5 / (1 + abs(gain)),
        "guards": [GuardReport(guard=text, median=None, pressing=None) for text in guards],
        "data": BASE.record.data.model_copy(update=data),
    } | fields
    return replace(BASE, record=BASE.record.model_copy(update=fields))


def test_the_ratios_leave_the_effective_volume_alone():
    table = popdsl.compare([result("B", 1.5, log_evidence_error=0.04 * LN10)], result("A"))
    row = table.sel(name="B")
    assert float(row.log10_bayes_factor) == pytest.approx(1.5)
    assert float(row.log10_bayes_factor_error) == pytest.approx(0.05)
    assert float(row.log10_max_likelihood_ratio) == pytest.approx(3)
    assert float(row.log10_mean_likelihood_ratio) == pytest.approx(4.5)
    assert float(row.effective_volume) == 0.2
    assert table.sel(name="A").log10_bayes_factor_error == 0


def test_the_default_reference_is_the_best_converged_and_the_others_are_marked():
    lost = result("lost", status="undetermined", **NO_EVIDENCE)
    table = popdsl.compare([lost, result("A"), result("B", 1), result("shaky", 2, status="not converged")])
    assert set(table.reference.values) == {"B"}
    lines = {line.split()[0]: line for line in popdsl.format_comparison(table).splitlines() if line}
    assert lines["lost"].endswith("UNDETERMINED")
    assert lines["shaky"].endswith("NOT CONVERGED")
    assert "-1.00 +- 0.04" in lines["A"]
    assert json.loads(popdsl.format_comparison(table, "json"))["models"][0]["log10_bayes_factor"] is None
    assert r"+1.00 \pm 0.04^\dagger" in popdsl.format_comparison(table, "latex")
    assert "UNDETERMINED" in popdsl.format_comparison(popdsl.compare([lost]))
    with pytest.raises(popdsl.PopdslError, match="lost: is undetermined"):
        popdsl.compare([result("A")], lost)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (dict(data={"fingerprint": "0"}), "not the same samples"),
        (dict(data={"fingerprint": "0", "lost": {"GW1": 0}}), "only one has GW1"),
        (dict(data={"fingerprint": "0", "coverage": {"z": (0, 1.25)}}), "coverage differs: 0 <= z <= 1.25"),
        (dict(guards=["variance < 4"]), "guards differ: `variance < 4` against `variance < 1`"),
        (dict(guards=["variance < 1", "n_eff_event > 10"]), "guards differ"),
        (dict(scale_free=True), "kind of likelihood differs: scale-free against with a rate"),
    ],
)
def test_unlike_results_are_refused(changes, words):
    with pytest.raises(popdsl.PopdslError, match=f"(?s)B: cannot be compared with A.*{words}"):
        popdsl.compare([result("B", **changes)], result("A"))


def test_guards_are_compared_by_meaning():
    count = len(BASE.record.data.lost)
    one = result("A", guards=["variance < 0.3", "n_eff_injections > 4 * n_events"])
    other = result("B", guards=[f"{4 * count} <= n_eff_injections", "variance < 2", "0.1 + 0.2 > variance"])
    assert popdsl.compare([one, other]).sizes["name"] == 2


def test_a_reference_for_each_set_of_guards_gives_a_column_each():
    cut = ["n_eff_event >= 10"]
    references = [result("A"), result("A", 5, cut)]
    table = popdsl.compare([result("B", 1), result("B", 7, cut)], references)
    assert table.log10_bayes_factor.values == pytest.approx([1, 2, 0, 0])
    assert r"{B} & $+1.00 \pm 0.04$ & $+2.00 \pm 0.04$ \\" in popdsl.format_comparison(table, "latex")
    with pytest.raises(popdsl.PopdslError, match="choose one reference"):
        popdsl.compare([], [result("A"), result("B", 1)])


def test_rows_keep_distinct_names_and_titles_stay_text():
    title = r"=cmd|\input{x}_%"
    table = popdsl.compare([result(title), result(title, 1), result(title, 1)])
    assert list(table.name.values) == [title, f"{title} (2)"]
    first, _ = csv.DictReader(popdsl.format_comparison(table, "csv").splitlines())
    assert first["title"] == "'" + title
    assert float(first["log10_bayes_factor"]) == pytest.approx(-1)
    assert r"\input" not in popdsl.format_comparison(table, "latex")
    assert list(popdsl.compare({"a": result("T"), "b": result("T", 1)}, "a").reference.values) == ["a", "a"]
