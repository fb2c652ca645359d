import datetime as dt
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
import vl_convert
from sklearn.linear_model import LinearRegression, LogisticRegression

import polars_eval as pe
from tests.helpers import labelled

ODD = ["</script><b>", "好瓜", 'a.b[0] & "c"\'']


def odd_labels(rows=150):
    frame = labelled(rows).with_columns(x=pl.col("x") * 2 + pl.col("y"))
    return frame.with_columns(pl.col("y").replace_strict(dict(enumerate(ODD))))


def scored(rows):
    random = np.random.default_rng(0)
    truth = random.random(rows) < 0.3
    score = (truth + 2 * random.random(rows)) / 3
    return pl.DataFrame({"truth": truth, "score": score, "a.b": np.arange(rows) % 2})


def rows_of(chart):
    return [row for table in chart.to_dict()["datasets"].values() for row in table]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def many_classes():
    return pl.DataFrame(np.random.default_rng(0).integers(0, 100, (10**5, 2)), ["y", "guess"])


def fitted():
    folds = odd_labels().eval.kfold(3)
    return folds.eval.cross_predict(LogisticRegression(), "y", features="x", include_train=True)


def days():
    return pl.DataFrame(
        {"day": pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 12, 31), eager=True)}
    )


CHARTS = {
    "Confusion": lambda: pe.plot.confusion(many_classes().lazy().eval.confusion("y", "guess")),
    "Precision and recall": lambda: pe.plot.pr_curve(
        scored(10**5).eval.pr_curve("truth", "score", by="a.b")
    ),
    "ROC": lambda: pe.plot.roc_curve(scored(10**5).eval.roc_curve("truth", "score")),
    "Calibration": lambda: pe.plot.calibration(
        scored(999).eval.calibration_curve("truth", "score")
    ),
    "Residuals": lambda: pe.plot.residuals(scored(10**5), "truth", "score"),
    "Class balance": lambda: pe.plot.balance(many_classes().eval.kfold().eval.summary("y")),
    "Resamples": lambda: pe.plot.folds(days().eval.rolling("day", gap="7d"), time="day"),
    "Training and held-out rows": lambda: pe.plot.train_validation(
        fitted().eval.classification("truth", "predicted", by=["resample", "part"]), metric="mcc"
    ),
}


@pytest.mark.parametrize("title", CHARTS)
def test_a_chart_is_light_and_can_be_drawn(title):
    chart = CHARTS[title]()
    assert 0 < len(rows_of(chart)) <= 5000
    assert title in Parsed(vl_convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[])).texts


@pytest.mark.parametrize("decimals", [1, 9])
def test_the_dot_is_the_break_even_point(decimals):
    frame = scored(500).with_columns(pl.col("score").round(decimals))
    even = frame.eval.classification("truth", score="score", metrics="break_even")["value"].item()
    drawn = rows_of(pe.plot.pr_curve(frame.eval.pr_curve("truth", "score")))
    dots = [row for row in drawn if "recall" in row and "threshold" not in row]
    assert [(dot["recall"], dot["precision"]) for dot in dots] == [pytest.approx((even, even))]


def test_a_thinned_curve_keeps_its_area():
    frame = scored(10**5)
    auc = frame.eval.classification("truth", score="score", metrics="roc_auc")["value"].item()
    drawn = rows_of(pe.plot.roc_curve(frame.eval.roc_curve("truth", "score")))
    tpr, fpr = np.array([(row["tpr"], row["fpr"]) for row in drawn if "tpr" in row]).T
    assert np.trapezoid(tpr, fpr) == pytest.approx(auc, abs=1e-3)


@pytest.fixture(scope="module", params=["dataset", "predictions"])
def page(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    if request.param == "predictions":
        return pe.report(fitted(), folder / "page.html", title=ODD[0])
    frame = odd_labels()
    spoilt = pl.concat(
        [frame, frame.head(1).with_columns(y=pl.lit("<img src=x>"), id=-pl.col("id"))]
    )
    schema = pe.infer_schema(frame, label="y", sample_id="id")
    pe.prepare(spoilt, folder / "data", schema=schema, k=3, max_rejected=1, metadata={"<b>": "<b>"})
    return pe.report(folder / "data", folder / "page.html")


def check_text_stays_text(html):
    parsed = Parsed(html)
    assert set(ODD) <= set(parsed.texts)
    assert {"svg", "table"} <= set(parsed.tags)
    assert not {"script", "b", "img", "link", "iframe"} & set(parsed.tags)


def test_a_report_is_self_contained_and_shows_labels_as_text(page):
    html = page.read_text(encoding="utf-8")
    check_text_stays_text(html)
    assert set(re.findall(r"\w+://([^/]+)", html)) == {"www.w3.org"}  # The SVG namespace.


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_report_opens_in_chromium(page, tmp_path):
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update", "no-proxy-server"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", f"user-data-dir={tmp_path}"]
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    line = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    check_text_stays_text(
        subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120).stdout
    )


def test_a_report_on_regression_shows_its_metrics(tmp_path):
    found = labelled().eval.kfold().eval.cross_predict(LinearRegression(), "x", features="y")
    texts = Parsed(pe.report(found, tmp_path / "page.html").read_text(encoding="utf-8")).texts
    rmse = found.eval.regression("truth", "predicted", metrics="rmse")["value"].item()
    assert {"Residuals", f"{rmse:.4f}", "fold=4"} <= set(texts)


def test_a_report_shows_control_characters_and_does_not_average_single_rows(tmp_path):
    frame = pl.DataFrame({"truth": ["a\x1bb", "k", "k"], "predicted": ["k"] * 3, "fold": [0, 1, 2]})
    texts = Parsed(pe.report(frame, tmp_path / "page.html").read_text(encoding="utf-8")).texts
    assert "a\u241bb" in texts
    assert "mean" not in texts


def test_a_report_draws_a_large_sample_as_it_is(tmp_path, monkeypatch):
    drawn, draw = [], pe.plot.pr_curve
    monkeypatch.setattr(pe.plot, "pr_curve", lambda curve: drawn.append(curve) or draw(curve))
    frame = scored(600_000)
    pe.report(frame, tmp_path / "page.html", score="score", ci=None)
    area = drawn[0].select((pl.col("recall").diff() * pl.col("precision")).sum()).item()
    exact = frame.eval.classification("truth", score="score", metrics="average_precision")
    assert drawn[0].height < 300_000
    assert area == pytest.approx(exact["value"].item(), abs=0.003)
