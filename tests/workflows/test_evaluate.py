"""`gpudisc evaluate` gives R's figures, and never lets the test rows into a fit."""

import numpy as np
import pytest

import gpudisc as gd
from gpudisc.inputs.labels.classes import encode
from gpudisc.metrics.comparison.folds import fold_multiclass_aucs
from gpudisc.workflows import splits
from gpudisc.workflows.assessment import replicates_for
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.journal import Journal
from tests.data import REFERENCE, dataset

DEFAULT = "evaluate Default.csv --target default --bootstrap 0"
SMARKET = "evaluate Smarket.csv --target Direction --positive Up --features Lag1,Lag2"
CELLS = "tn", "fp", "fn", "tp"


def cells(confusion):
    return [confusion[name] for name in CELLS]


def assert_matches(found, expected, threshold=0.5):
    auc, delong, at = found["delong_auc"], expected["delong"], expected[f"at_{threshold}"]
    assert [auc["value"], auc["low"], auc["high"]] == pytest.approx(
        [delong["auc"], delong["low"], delong["high"]], abs=1e-8
    )
    assert cells(found["confusion"]) == cells(at)
    assert found["rates"]["accuracy"]["low"] == pytest.approx(at["AccuracyLower"], abs=1e-8)


@pytest.mark.parametrize("threshold", [0.5, 0.2])
def test_the_textbook_analysis_of_default(shell, real_backend, threshold):
    sets = "--features student,balance --features student,balance,income"
    found = shell.json(
        f"{DEFAULT} {sets} --in-sample --threshold {threshold} --backend {real_backend}"
    )
    names = {"lda (set 1)": "lda", "qda (set 1)": "qda", "lda (set 2)": "lda_with_income"}
    for ours, theirs in names.items():
        assert_matches(found["models"][ours], REFERENCE["default"][theirs], threshold)
    assert found["backend"] == real_backend
    assert "pairs" not in found


def test_the_textbook_analysis_of_smarket(shell, backend):
    found = shell.json(f"{SMARKET} --test-from Year=2005 --bootstrap 50 --backend {backend}")
    for name in "lda", "qda":
        assert_matches(found["models"][name], REFERENCE["smarket"][name])
    assert (found["rows"], found["training_rows"], len(found["pairs"])) == (252, 998, 3)
    assert found["models"]["lda"]["bootstrap_auc"]["n_resamples"] == 50


def test_the_text_says_what_was_used_and_found(shell):
    text = shell.text(f"{SMARKET} --test-from Year=2005 --bootstrap 0")
    for part in '"Up" is positive', "Lag1, Lag2", "Year from 2005 up", "0.5584  0.48":
        assert part in text


def test_a_test_file_or_dates_give_the_same_split(shell):
    market = dataset("Smarket")
    market[market.Year < 2005].to_csv("old.csv", index=False)
    market[market.Year == 2005].iloc[:, ::-1].to_parquet("new.parquet")
    market.assign(Day=market.Year.astype(str) + "-03-01").to_csv("dated.csv")
    for line in (
        f"{SMARKET.replace('Smarket', 'old')} --test new.parquet",
        f"{SMARKET.replace('Smarket', 'dated')} --test-from Day=2005-01-01",
    ):
        found = shell.json(f"{line} --bootstrap 0")
        assert_matches(found["models"]["qda"], REFERENCE["smarket"]["qda"])
    market.assign(Day="01/03/" + market.Year.astype(str)).to_csv("dated.csv")
    assert "cannot tell the order" in shell.error(line.replace("01-01", "02-01"))


def test_naming_the_other_class_positive_mirrors_the_table(shell):
    line = f"{DEFAULT} --features student,balance --in-sample --model lda --positive no"
    lda = shell.json(line)["models"]["lda"]
    assert cells(lda["confusion"]) == [81, 252, 23, 9644]
    assert lda["auc"]["value"] == pytest.approx(REFERENCE["default"]["lda"]["delong"]["auc"])


def test_counts_stand_for_rows_in_the_fit_and_in_the_split(shell):
    loans = dataset("Default").assign(balance=lambda d: d.balance.round(-2)).drop(columns="income")
    loans.to_csv("rows.csv", index=False)
    loans.value_counts().rename("n").reset_index().to_csv("counts.csv", index=False)
    line = "--target default --bootstrap 0"
    rows = shell.json(f"evaluate rows.csv {line} --in-sample")["models"]
    counted = shell.json(f"evaluate counts.csv {line} --in-sample --counts n")["models"]
    for name in rows:
        assert counted[name]["auc"]["low"] == pytest.approx(rows[name]["auc"]["low"])
        assert cells(counted[name]["confusion"]) == cells(rows[name]["confusion"])
    held = shell.json(f"evaluate counts.csv {line} --counts n")["models"]["lda"]
    assert sum(cells(held["confusion"])) == pytest.approx(2500, abs=150)


def test_weights_and_clusters_reach_the_fit_and_the_interval(shell):
    pima = dataset("Pima.te").assign(w=lambda d: 1 + d.index % 3 / 2, site=lambda d: d.index // 8)
    pima.to_csv("a.csv", index=False)
    line = "evaluate a.csv --target type --features glu,bmi --in-sample --weights w --cluster site"
    found = shell.json(f"{line} --priors Yes=0.6,No=0.4 --shrinkage 0.3 --bootstrap 0")
    X = pima[["glu", "bmi"]]
    model = gd.QDA(priors=[0.4, 0.6], shrinkage=0.3).fit(X, pima.type, pima.w)
    curve = gd.roc(pima.type, model.decision_function(X), sample_weight=pima.w, cluster=pima.site)
    assert found["models"]["qda"]["auc"]["low"] == pytest.approx(curve.interval().low)
    assert found["models"]["qda"]["confusion"]["tp"] == pytest.approx(curve.at(0).tp)


def test_folds_average_the_aucs_of_models_that_never_saw_them(shell):
    pima = dataset("Pima.te")
    found = shell.json("evaluate Pima.csv --target type --folds 3 --model qda")["models"]["qda"]
    X, y = pima.drop(columns="type"), pima.type
    folds = splits.cross_validation(Dataset({}, encode(y)), 3, 0)[1].folds
    aucs = [
        gd.auc(y[held], gd.QDA().fit(X[~held], y[~held]).decision_function(X[held]))
        for held in (folds == fold for fold in range(3))
    ]
    assert found["auc"]["value"] == pytest.approx(np.mean(aucs))
    assert sum(cells(found["confusion"])) == len(y)


def test_costs_choose_the_threshold_on_the_training_rows(shell):
    market = dataset("Smarket").query("Year < 2005")
    X, up = market[["Lag1", "Lag2"]], market.Direction == "Up"
    p = gd.LDA().fit(X, up).predict_proba(X)[:, 1]
    cost = {t: 1.1 * ((p >= t) & ~up).sum() + ((p < t) & up).sum() for t in np.sort(p)[::-1]}
    found = shell.json(f"{SMARKET} --test-from Year=2005 --cost-fp 1.1 --model lda --bootstrap 0")
    assert found["models"]["lda"]["threshold"] == pytest.approx(min(cost, key=cost.get))


def test_more_than_two_classes(shell):
    line = "evaluate iris.csv --target Species --in-sample"
    found = shell.json(line)["models"]
    assert list(found) == ["lda", "qda"]
    assert found["lda"]["confusion"]["matrix"] == [[50, 0, 0], [0, 48, 2], [0, 1, 49]]
    sepals = shell.json(f"{line} --features Sepal.Length,Sepal.Width")["models"]["lda"]
    expected = REFERENCE["iris"]["hand_till_auc_of_lda_on_sepals"]
    assert sepals["auc"]["value"] == pytest.approx(expected)
    one = shell.json(f"{line} --positive virginica --bootstrap 0")["models"]["lda"]
    assert cells(one["confusion"]) == [98, 2, 1, 49]
    assert "Confusion matrix of qda" in shell.text("evaluate iris.csv --target Species --folds 3")


def test_a_class_of_one_row_stays_in_training(shell):
    pima = dataset("Pima.te")
    pima.loc[0, "type"] = "Unsure"
    pima.to_csv("a.csv")
    found = shell.json("evaluate a.csv --target type --features glu")
    assert found["models"]["lda"]["confusion"]["classes"] == ["No", "Yes"]
    assert found["models"]["qda"]["regularised"]["pooling"] > 0


def test_a_model_that_cannot_be_fitted_leaves_the_others_going(shell):
    loans = dataset("Default")
    loans.assign(fee=np.where(loans.default == "Yes", 0, loans.index % 7)).to_csv("a.csv")
    found = shell.json("evaluate a.csv --target default --bootstrap 0 --pooling 0")
    assert list(found["models"]) == ["lda", "logistic"]
    assert '"fee"' in found["failures"]["qda"]
    assert "--pooling" in found["failures"]["qda"]


def test_a_level_found_only_in_the_test_rows_does_not_abort(shell):
    market = dataset("Smarket").assign(kind=lambda d: np.where(d.index % 2, "a", "b"))
    market.loc[1249, "kind"] = "rare"
    market.to_csv("Smarket.csv")
    found = shell.json(f"{SMARKET},kind --test-from Year=2005 --bootstrap 0")
    assert (found["rows"], len(found["models"])) == (252, 3)
    assert '"rare"' in found["notes"][0]


def test_a_stray_word_among_numeric_classes_is_refused_by_line(shell):
    loans = dataset("Default").assign(default=lambda d: (d.default == "Yes").astype(int).map(str))
    loans.loc[9000, "default"] = "tbc"
    loans.to_csv("Default.csv", index=False)
    assert '"tbc" at line 9,002' in shell.error(DEFAULT)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate Default.csv --target defualt", 'Did you mean "default"?'),
        ("evaluate Default.csv --target balance", "Name a column of classes"),
        ("evaluate Smarket.csv --target Direction --cost-fn 2", "Name it with --positive."),
        ("evaluate iris.csv --target Species --threshold 0.3", "--positive"),
        ("evaluate iris.csv --target Species --model logistic", "two"),
        ("evaluate absent.csv --target y", "no file absent.csv"),
        (f"{DEFAULT} --positive Maybe", '"No" and "Yes"'),
        (f"{DEFAULT} --features default,income", "lists the target"),
        (f"{DEFAULT} --features ,", "No column"),
        (f"{DEFAULT} --model svm", '"lda", "qda" and "logistic"'),
        (f"{DEFAULT} --in-sample --folds 3", "--in-sample and --folds"),
        (f"{DEFAULT} --threshold 0.2 --cost-fn 5", "--threshold and --cost-fn"),
        (f"{DEFAULT} --threshold nan", "from 0 to 1"),
        (f"{DEFAULT} --priors No=0.5,Yes=0.6", "sum to 1"),
        (f"{DEFAULT} --priors 0.5,0.2,0.3", "one number for each"),
        (f"{DEFAULT} --shrinkage lots", "--shrinkage"),
        (f"{DEFAULT} --backend abacus", 'no backend "abacus"'),
        (f"{DEFAULT} --test Default.csv", "--in-sample"),
        (f"{DEFAULT} --test-from income=1e9", "No row"),
        (f"{DEFAULT} --cluster student", "too few clusters (2)"),
        (f"{DEFAULT} --counts income", "at line 2. It must be a whole number"),
        (f"{DEFAULT} --report Default.csv", "would overwrite an input"),
        (f"{DEFAULT} --report absent/a.html", "cannot be written"),
    ],
)
def test_a_mistake_is_named(shell, line, message):
    assert message in shell.error(line)


def test_names_cannot_drive_the_terminal(shell):
    iris = dataset("iris").rename(columns={"Sepal.Length": "\x1b[2Ja"})
    iris.replace("setosa", "\x1b]0;b\x07").to_csv("a.csv", index=False)
    shown = [
        shell.text("evaluate a.csv --target Species"),
        shell.text("fit a.csv --target Species --output m.json"),
        shell.text("score m.json a.csv --output out.csv"),
        shell.error("evaluate a.csv --target zzz"),
    ]
    assert all(r"\x1b" in text and "\x1b" not in text for text in shown)


def test_the_demo_times_each_step_and_favours_qda(shell):
    line = "demo --rows 20000 --bootstrap 100"
    models = shell.json(line)["models"]
    assert models["qda"]["auc"]["low"] > models["lda"]["auc"]["high"]
    assert "fit logistic" in shell.text(line)


def test_folds_of_three_classes_average_their_aucs():
    y, folds = np.tile([0, 0, 1, 1, 2, 2], 2), np.repeat([0, 1], 6)
    scores = np.eye(3)[y] + 10 * folds[:, None]  # each fold's model has a scale of its own
    scores[0, 0] = -1  # halves two of the first fold's six AUCs
    auc = fold_multiclass_aucs(y, {"model": scores}, folds).auc("model")
    # Class 0's two rows have placements 1/3 apart in that fold: se 1/6, and 0 in the other.
    assert (auc.value, auc.se) == pytest.approx((11 / 12, 1 / 12))


def test_three_classes_say_that_models_are_not_compared(shell):
    found = shell.json("evaluate iris.csv --target Species --folds 3")
    assert "pairs" not in found
    assert found["models"]["lda"]["auc"]["method"] == "adjusted DeLong, mean of 3 folds"
    assert any("not tested against each other" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("rows", "replicates"), [(150_000, 2000), (150_001, 1900), (1_000_000, 300), (10**8, 200)]
)
def test_many_rows_get_fewer_replicates_and_a_note(rows, replicates):
    journal = Journal()
    assert replicates_for(None, rows, journal) == replicates
    assert len(journal.notes) == (replicates < 2000)
    assert replicates_for(5000, rows, journal) == 5000


def test_rows_with_counts_are_reported_as_that_many(shell, tmp_path):
    (tmp_path / "a.csv").write_text("y,x,n\n0,1,300\n0,2,200\n0,3,100\n1,2,100\n1,3,300\n")
    found = shell.json("evaluate a.csv --target y --counts n --model lda --bootstrap 0")
    confusion = found["models"]["lda"]["confusion"]
    assert found["rows"] + found["training_rows"] == 1000
    assert found["rows"] == sum(confusion[key] for key in ("tp", "fp", "tn", "fn"))
    assert found["positives"] == confusion["tp"] + confusion["fn"]


@pytest.mark.parametrize("stray", ["0.5", "01", "9", "15"])
@pytest.mark.parametrize("command", ["evaluate", "fit --output m.json"])
def test_a_lone_number_among_zeros_and_ones_is_no_class(shell, tmp_path, command, stray):
    rows = "".join(f"{n % 2},{n % 7}\n" for n in range(30))
    (tmp_path / "a.csv").write_text(f"y,x\n{stray},3\n{rows}")
    assert f'"{stray}" at line 2' in shell.error(f"{command} a.csv --target y")


def test_a_report_never_replaces_a_table(shell):
    assert "End it in .html" in shell.error(f"{DEFAULT} --report Smarket.csv")


def test_too_many_columns_are_refused_before_they_are_read(shell, tmp_path, monkeypatch):
    monkeypatch.setattr("gpudisc.models.moments.MOST_CELLS", 3)
    (tmp_path / "a.csv").write_text("y,a,b\n0,1,2\n1,2,3\n1,3,4\n0,1,2,3\n")
    assert "too large" in shell.error("evaluate a.csv --target y")
