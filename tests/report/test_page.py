"""The HTML report, as the command line writes it."""

import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import gpudisc as gd
from gpudisc.cli import run
from gpudisc.report.page import rendering as writer
from tests.data import dataset
from tests.report.reading import HOSTILE, Page, hostile_frame

SCORES = "roc --target y --score a --bootstrap 0"


def numbers(cells):
    return [float(cell.replace(",", "")) for cell in cells]


def scores(rows=40):
    return pd.DataFrame({"y": np.arange(rows) % 2, "a": np.arange(rows) % 7})


@pytest.fixture(scope="module")
def textbook(report):
    options = "--features student,balance --in-sample --threshold 0.2 --bootstrap 100 --seed 7"
    return report(dataset("Default"), f"evaluate --target default {options}")


def test_it_opens_with_the_finding_and_ends_with_what_reproduces_it(textbook):
    page = Page(textbook)
    assert re.match(r"\w+ has the highest AUC, 0.9496 \(95% interval 0.936", page.text)
    headings = re.findall("<h2>(.*)</h2>", textbook.read_text(encoding="utf-8"))
    assert headings == ["Decisions", "More figures", "Features", "Models", "To reproduce"]
    assert f"--seed 7 --report {textbook} Data" in page.text
    assert page.text.endswith(f"Seed 7 Version gpudisc {gd.__version__}")


def test_the_curves_and_one_table_come_first_and_the_rest_is_folded(textbook):
    page, text = Page(textbook), textbook.read_text(encoding="utf-8")
    assert page.rows[0] == ["model", "AUC", "Gini", "KS"]
    unfolded = text[: text.index("<details")]
    assert re.findall('<img alt="(.*?)"', unfolded) == ["ROC curves", "Gains", "Calibration"]
    assert unfolded.count("<table>") == 1


def test_ks_is_the_two_sample_statistic(report):
    frame = scores(400).assign(a=lambda f: np.random.default_rng(0).normal(f["y"]))
    expected = ks_2samp(*(part["a"] for _, part in frame.groupby("y"))).statistic
    assert Page(report(frame, SCORES)).row("a")[2].startswith(f"{expected:.4f} ")


def test_the_class_means_stand_once(textbook):
    assert Page(textbook).text.count("1,747.8") == 1  # the mean balance of those who default


def test_it_has_the_textbooks_figures(textbook):
    page = Page(textbook)
    assert page.row("true positives")[:2] == ["195", "214"]
    assert page.row("lda")[:2] == ["0.9496 0.9364 to 0.9583", "0.8991 0.8727 to 0.9166"]
    assert ["balance", "0.002244"] in page.rows


def test_it_has_every_picture(textbook):
    pictures = Page(textbook).pictures
    assert {title.split(": ")[-1] for title in pictures} == {
        *("ROC curves", "Gains", "Calibration", "scores by class", "the choice of threshold"),
        *("The canonical plane", "decision regions", "Pairs of features"),
    }
    assert "qda: AUC 0.9495" in pictures["ROC curves"]
    texts = {text for texts in pictures.values() for text in texts}
    assert {"threshold 0.2", "cut-off -1.386", "log-odds of Yes"} <= texts


def test_it_needs_no_other_file(textbook):
    text = textbook.read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(#|[a-z]*:|)', text)) == {"data:"}
    assert not re.search(r"<script|url\(|@import", text)


def test_counts_summarise_features_as_repeated_rows_would(report):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.arange(200) % 2, "n": rng.integers(4, size=200)})
    frame = frame.assign(a=1e9 + rng.normal(size=200), t=rng.choice(["p", "q", "r"], 200))
    frame.loc[frame["n"] == 0, "a"] = -5
    page = Page(report(frame, "evaluate --target y --counts n --model lda --bootstrap 0"))
    rows = frame.loc[frame.index.repeat(frame["n"])]
    a, by = rows["a"], rows.groupby("y")
    least, greatest, sd, *means = numbers(page.row("a")[1:])
    assert sd == pytest.approx(a.std(), abs=1e-4)
    expected = [a.min(), a.max(), a.mean(), *by["a"].mean()]
    assert [least, greatest, *means] == pytest.approx(expected, abs=0.06)
    shares = [(rows["t"] == "q").mean(), *((part["t"] == "q").mean() for _, part in by)]
    assert page.row("q")[1:] == [f"{share:.1%}" for share in shares]


def test_a_feature_with_gaps_is_summarised_by_its_known_values(report):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.arange(200) % 2, "a": rng.normal(size=200)})
    frame.loc[rng.random(200) < 0.2 + 0.3 * frame["y"], "a"] = np.nan
    page, a = Page(report(frame, "evaluate --target y --model lda --bootstrap 0")), frame["a"]
    expected = [a.min(), a.max(), a.std(), a.mean(), *a.groupby(frame["y"]).mean()]
    assert numbers(page.row("a")[1:]) == pytest.approx(expected, abs=1e-4)
    shares = [a.isna().mean(), *a.isna().groupby(frame["y"]).mean()]
    assert page.row("(missing)")[1:] == [f"{share:.1%}" for share in shares]


def test_several_classes_are_each_set_against_the_rest(report):
    page = Page(report(dataset("iris"), "evaluate --target Species --model lda --in-sample"))
    assert "setosa: AUC 1.0000" in page.pictures["ROC curves"]
    assert {"48", "49", "50"} <= set(page.pictures["lda: confusion matrix"])
    assert {"The first discriminant axis", "The canonical plane"} <= set(page.pictures)


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ("--positive virginica --folds 3 --cost-fn 2 --model qda", "The first discriminant axis"),
        ("--features Petal.Width --model lda", "The canonical plane"),
    ],
)
def test_pictures_that_do_not_apply_are_left_out(report, options, absent):
    pictures = Page(report(dataset("iris"), f"evaluate --target Species {options}")).pictures
    assert "ROC curves" in pictures
    assert absent not in pictures


def test_scores_may_be_infinite_and_are_calibrated_only_if_probabilities(report):
    frame = scores().assign(p=np.linspace(0, 1, 40), site=["only"] + ["x", "y", "z"] * 13)
    frame["a"] = np.where(frame["a"] == 6, np.inf, frame["a"])
    page = Page(report(frame, "roc --target y --score a,p --lower a --by site --threshold 0.5"))
    assert ["a", "", "0", "inf"] in [row[:4] for row in page.rows]
    assert [text[:2] for text in page.pictures["Calibration"] if "Brier" in text] == ["p:"]
    assert {"x", "y", "z", "all rows"} <= set(page.pictures["AUC by site"])
    assert "site only was not assessed" in page.text


def test_names_stay_text(report):
    command = "evaluate --target y --positive <b>bad</b> --model lda --bootstrap 0"
    page = Page(report(hostile_frame(), command))
    assert not page.tags & {"script", "b"}
    assert set(HOSTILE[:4]) <= {row[0] for row in page.rows}
    assert {"_$a$", "<b>bad</b>"} <= set(page.pictures["The canonical plane"])


def test_many_features_and_classes_fit_in_three_megabytes(report):
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 30
    frame = pd.DataFrame(rng.normal(size=(1200, 300)).round(2), columns=map(str, range(300)))
    frame = frame.add_prefix("<>&" * 60).assign(y=[f"{'&' * 150}{k}" for k in y])
    path = report(frame, "evaluate --target y --model lda --in-sample")
    assert path.stat().st_size < 3_000_000
    assert "The first 24 of 30 columns are shown" in Page(path).text


def test_tables_are_cut_until_the_page_fits_and_it_says_so(report, monkeypatch):
    monkeypatch.setattr(writer, "MOST_BYTES", 250_000)
    frame = scores(2000).assign(site=[f"{k // 8} {'&' * 200}" for k in range(2000)])
    path = report(frame, f"{SCORES} --by site")
    assert path.stat().st_size <= 250_000
    assert re.search(r"The first \d+ of 250 rows are shown", Page(path).text)


def test_matplotlibs_settings_neither_change_it_nor_are_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores().to_csv("a.csv", index=False)
    command, pages = [*SCORES.split(), "a.csv", "--report", "a.html"], []
    for settings in {}, {"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}:
        with matplotlib.rc_context(settings):
            assert run(command) == 0
            assert all(matplotlib.rcParams[name] == value for name, value in settings.items())
            assert matplotlib.rcParams["svg.fonttype"] == "path"
        pages.append((tmp_path / "a.html").read_bytes())
    assert pages[0] == pages[1]


def test_it_loads_neither_pyplot_nor_scikit_learn(tmp_path):
    scores().to_csv(tmp_path / "a.csv", index=False)
    script = (
        "import sys; from gpudisc.cli import run\n"
        "assert run('evaluate a.csv --target y --model lda --report a.html'.split()) == 0\n"
        "assert not {'matplotlib.pyplot', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_every_month_has_its_line_even_one_that_cannot_be_assessed(report):
    months = [f"{2021 + k // 12}-{k % 12 + 1:02}" for k in range(36)]
    frame = scores(720).assign(month=np.repeat(months, 20))
    frame.loc[frame["month"] == "2022-03", "y"] = 0
    drawn = Page(report(frame, f"{SCORES} --by month")).pictures["AUC by month"]
    assert [text for text in drawn if text.startswith("202")] == months


def test_control_and_bidirectional_characters_reach_neither_page_nor_terminal(report, capsys):
    name = "a\x1b[2J\u202eb\u2066\x9b\x07"
    frame = scores().rename(columns={"a": name, "y": f"y{name}"})
    frame[f"y{name}"] = np.take([f"no{name}", f"yes{name}"], frame[f"y{name}"])
    frame[f"by{name}"] = np.repeat([f"p{name}", f"q{name}"], 20)
    for command in f"roc --score {name} --by by{name}", "evaluate --model lda,logistic":
        path = report(frame, f"{command} --target y{name} --positive yes{name} --bootstrap 0")
        pictures = [text for texts in Page(path).pictures.values() for text in texts]
        shown = "".join([path.read_text(encoding="utf-8"), *pictures, *capsys.readouterr()])
        assert not set(shown) & set("\x1b\u202e\u2066\x9b\x07")
        assert r"a\x1b[2J\u202eb" in shown


def test_long_names_pad_no_table_and_stay_distinct(report, capsys):
    sites = [f"{'n' * 1500}{k}{'n' * 1500}" for k in range(2)] + [f"s{k}" for k in range(48)]
    report(scores(1000).assign(site=np.repeat(sites, 20)), f"{SCORES} --by site")
    lines = capsys.readouterr().out.splitlines()
    assert max(len(line) for line in lines if line.startswith("s")) < 200
    assert len({line[:85] for line in lines if line.startswith("nnn")}) == 2
