"""With only a file and a target, `evaluate` and `fit` do what a careful analyst would."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.tables.formats import delimited

EVALUATE = "evaluate a.csv --target y --bootstrap 0"
FIT = "fit a.csv --target y --output m.json"
MODELS = ["lda", "qda", "logistic"]


def loans(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) % 4 == 0).astype(int)
    job = rng.choice(["clerk", "manager", "sales"], rows)
    return pd.DataFrame({"y": y, "debt": rng.normal(y).round(4), "job": job})


def with_gaps(frame):
    rng = np.random.default_rng(1)
    debt = frame.debt.mask(rng.random(len(frame)) < 0.1 + 0.4 * frame.y)
    return frame.assign(debt=debt, job=frame.job.mask(rng.random(len(frame)) < 0.2))


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return frame


def test_every_row_with_a_target_is_kept(shell):
    frame = with_gaps(loans())
    saved(frame.astype({"y": object}).assign(y=lambda d: [None, "?", *d.y[2:]]))
    found, frame = shell.json(f"{EVALUATE} --in-sample"), frame[2:]
    filled = frame.debt.fillna(frame.debt.mean())
    X = pd.DataFrame({"debt": filled, "gap": frame.debt.isna(), "job": frame.job.fillna("none")})
    for name, model in zip(MODELS, (gd.LDA(), gd.QDA(), gd.Logistic()), strict=True):
        expected = gd.auc(frame.y, model.fit(X, frame.y).decision_function(X))
        assert found["models"][name]["auc"]["value"] == pytest.approx(expected, abs=1e-3)
    assert found["rows"] == 398
    assert found["notes"][0] == '2 rows of a.csv with a missing "y" could not be used.'
    assert f'{frame.debt.isna().sum()} in "debt"' in found["notes"][-1]


@pytest.mark.parametrize("command", [EVALUATE, FIT])
def test_dropping_reports_its_loss_by_class_and_column(shell, command):
    frame = loans()
    frame.loc[[0, 1, 4], "debt"] = frame.loc[[4, 8], "job"] = None
    saved(frame)
    assert shell.json(f"{command} --drop-missing")["notes"] == [
        '4 rows of a.csv with a missing cell could not be used: 1 of the 300 of class "0", 3 of '
        'the 100 of class "1". Missing cells: 3 in "debt", 2 in "job".'
    ]


def test_a_missing_weight_is_refused(shell):
    saved(loans().assign(w=[None] + [1] * 399))
    assert '"w" of a.csv has 1 missing value, at line 2' in shell.error(f"{EVALUATE} --weights w")


@pytest.mark.parametrize("command", [EVALUATE, f"{FIT} --model qda"])
def test_columns_that_cannot_serve_are_left_out_and_named_once(shell, command):
    n = np.arange(400)
    useless = {
        "Name": [f"Smith, Mr. {k}" for k in n],
        "Ticket": [f"PC {17000 + k}" if k % 4 else 3400 + k // 8 for k in n],
        "area": [f"{800 + k % 60}xx" for k in n],
        "ZIP Code": 94000 + n % 70,
        "CLIENTNUM": n * 7919 % 100_003,
        "Cabin": [f"C{k // 3}" if k % 2 else None for k in n],
        "Over18": "Y",
        "hours": 80,
        "empty": None,
    }
    saved(loans().assign(**useless))
    found = shell.json(command)
    assert found.get("features", found.get("feature_sets", [0])[0]) == ["debt", "job"]
    notes = " ".join(note for note in found["notes"] if note.startswith("Not used"))
    assert [notes.count(f'"{name}"') for name in useless] == [1] * len(useless)


def test_postcodes_are_levels_if_they_are_asked_for(shell):
    saved(loans().assign(area=[f"{800 + n % 25}xx" for n in range(400)]))
    assert "area=801xx" in shell.json(f"{FIT} --features debt,area")["summary"]["features"]


@pytest.mark.parametrize("command", [EVALUATE, FIT])
def test_what_only_later_rows_show_is_handled_alike(shell, monkeypatch, command):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 14)
    n = np.arange(4000)
    children = np.where(n < 3000, (n % 3).astype(str), "3+")
    saved(
        loans(4000).assign(
            children=children, remark=np.where(n < 2500, "ok", n.astype(str) + "a b c d e f g h")
        )
    )
    found = shell.json(command)
    assert found.get("features", found.get("feature_sets", [0])[0]) == ["debt", "job", "children"]


def test_a_few_mixed_values_are_levels_and_a_stray_cell_is_refused(shell):
    frame = saved(loans().assign(children=["0", "1", "2", "3+", "0"] * 80))
    found = shell.json(FIT)
    assert "children=3+" in found["summary"]["features"]
    assert '"children"' in found["notes"][0]
    assert shell.json("score m.json a.csv --output b.csv")["rows"] == 400
    saved(frame.assign(children=["tbc", *["0", "1", "2"] * 133]))
    assert '"tbc" at line 2' in shell.error(EVALUATE)


def test_spellings_are_one_label_unless_they_are_kept_apart(shell):
    frame = saved(loans().assign(y=lambda d: np.where(d.y, ">50K", "<=50K")))
    saved(frame, "clean.csv")
    saved(frame.assign(y=frame.y + ".", job=frame.job.str.upper()), "b.csv")
    found, expected = (shell.json(f"{EVALUATE} --test {name}") for name in ("b.csv", "clean.csv"))
    assert found["models"] == expected["models"]
    assert '"<=50K." as "<=50K"' in found["notes"][0]
    saved(frame.assign(job=["a", "A", "A", "b", "b"] * 80))
    assert shell.json(FIT)["summary"]["features"] == ["debt", "job=b"]
    assert shell.json(f"{FIT} --categorical job")["summary"]["features"][1:] == ["job=a", "job=b"]


def test_the_rarer_class_is_positive_unless_a_decision_depends_on_it(shell):
    saved(loans().assign(y=lambda d: np.where(d.y, "bad", "good")))
    assert shell.json(EVALUATE)["positive"] == shell.json(FIT)["positive"] == "bad"
    for line in (
        f"{EVALUATE} --cost-fn 2",
        f"{FIT} --threshold 0.2",
        "roc a.csv --target y --score debt",
    ):
        assert "Name it with --positive" in shell.error(line)
    saved(loans().assign(y=lambda d: np.where(d.y, "no", "yes")))
    assert shell.json(EVALUATE)["positive"] == "yes"


def test_rare_levels_are_merged(shell):
    saved(loans().assign(job=lambda d: [*["pilot"] * 9, *["poet"] * 5, *d.job[14:]]))
    assert shell.json(FIT)["summary"]["features"][1:] == ["job=manager", "job=sales", "job=(rare)"]
    assert "job=poet" in shell.json(f"{FIT} --rare 0")["summary"]["features"]
    saved(loans(12).drop(columns="debt"))
    assert "--rare 0" in shell.error(FIT)


@pytest.mark.parametrize("command", [EVALUATE, FIT])
def test_everything_that_is_refused_is_in_one_message(shell, monkeypatch, command):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 12)
    frame = loans().assign(age=lambda d: d.index % 50, ratio=lambda d: d.debt / 3).astype(object)
    frame.loc[3, "debt"], frame.loc[390, "age"], frame.loc[200, "ratio"] = "lots", "old", "inf"
    frame.loc[300, "y"] = "tbc"
    saved(frame)
    refusal = shell.error(command)
    for part in '"lots" at line 5', '"old" at line 392', "inf at line 202", '"tbc" at line 302':
        assert refusal.count(part) == 1
    saved(frame.assign(y=["good", "bad"] * 200))
    refusal = shell.error(f"{command} --threshold 0.2 --priors 0.2,0.3,0.5")
    assert all(part in refusal for part in ('"lots"', "--positive", "--priors"))
    refusal = shell.error(f"{command} --features dbt,job --exclude aeg --weights w")
    assert all(f'no column "{name}"' in refusal for name in ("dbt", "aeg", "w"))


def test_the_test_file_is_refused_with_the_training_file(shell):
    for name in "ab":
        saved(loans().assign(debt=lambda d: ["lots", *d.debt[1:]]), f"{name}.csv")
    refusal = shell.error(f"{EVALUATE} --test b.csv")
    assert "of a.csv" in refusal and "of b.csv" in refusal


def test_score_takes_the_gaps_that_training_had_and_others_only_if_asked(shell):
    frame = saved(with_gaps(loans()).assign(age=lambda d: 20.0 + d.index % 41))
    shell.text(f"{FIT} --model logistic")
    line, model = "score m.json a.csv --output b.csv", gd.load("m.json")
    assert shell.json(line)["notes"] == []
    assert pd.read_csv("b.csv").log_odds.to_numpy() == pytest.approx(model.decision_function(frame))
    Path("a.csv").write_text("debt,job,age\n1,clerk,\n")
    assert "--fill-missing" in shell.error(line)
    Path("a.csv").write_text("debt,job,age\n1,pilot,30\n")
    assert "--fill-missing" in shell.error(line)
    Path("a.csv").write_text("debt,job,age\n1,sales,\n1,pilot,30\n2,poet,30\n")
    assert '"age"' in shell.json(f"{line} --fill-missing")["notes"][0]
    filled = {
        "debt": [1, 1, 2],
        "job": ["sales", "clerk", "clerk"],
        "age": [frame.age.mean(), 30, 30],
    }
    expected = model.decision_function(pd.DataFrame(filled))
    assert pd.read_csv("b.csv").log_odds.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("split", ["--test b.csv", "--test-from year=2"])
def test_nothing_learnt_from_the_test_rows_reaches_a_fit(shell, split):
    """The test rows have other means, gaps, levels and class shares, and vary where none did."""
    train = with_gaps(loans()).assign(
        twice=lambda d: 2 * d.debt, fee=0.0, age=lambda d: d.index % 9
    )
    train.loc[:7, "job"] = ["pilot", "poet"] * 4
    train = train.assign(y=np.where(train.y, "bad", "good"), year=1)
    test = loans(900, seed=2).assign(twice=np.nan, fee=np.arange(900.0), year=2)
    test = test.assign(y=np.where(test.y, "good", "bad"), debt=test.debt + 50, age=np.nan)
    test["job"] = ["pilot", "diver", None] * 300
    saved(train)
    alone = shell.json(f"{EVALUATE} --in-sample --exclude year")
    saved(test, "b.csv")
    saved(train if "b.csv" in split else pd.concat([train, test]))
    found = shell.json(f"{EVALUATE} {split} --exclude year")
    assert found["positive"] == "bad"
    assert found["feature_sets"] == alone["feature_sets"] == [["debt", "job", "twice", "age"]]
    assert found["models"]["qda"]["regularised"] == alone["models"]["qda"]["regularised"]
    for name in MODELS:
        assert found["models"][name]["summary"] == alone["models"][name]["summary"]


def with_few_of_one_class(frame):
    """Three rows with a gap and two with a rare job, all of the negative class."""
    frame.loc[[1, 2, 3], "debt"], frame.loc[[5, 6], "job"] = None, ["pilot", "poet"]
    return frame


def test_logistic_leaves_out_a_few_gaps_or_rare_levels_of_one_class(shell):
    frame = saved(with_few_of_one_class(loans()))
    job = frame.job.replace(["pilot", "poet"], "clerk")
    X = pd.DataFrame({"debt": frame.debt.fillna(frame.debt.mean()), "job": job})
    expected = gd.Logistic().fit(X, frame.y).decision_function(X)
    notes = shell.json(f"{FIT} --model logistic")["notes"]
    assert 'left out columns "job=(rare)" and "debt=(missing)"' in str(notes)
    shell.json("score m.json a.csv --output b.csv")
    assert pd.read_csv("b.csv").log_odds.to_numpy() == pytest.approx(expected)
    with pytest.warns(UserWarning, match="left out columns"):
        model = gd.Logistic(missing="indicator", rare=10).fit(frame[["debt", "job"]], frame.y)
    assert model.converged_
    assert model.decision_function(frame) == pytest.approx(expected)
    for split in "--in-sample --optimism 5", "--folds 3", "--folds 3 --cost-fn 2":
        found = shell.json(f"{EVALUATE} {split}")
        assert "separation" not in str(found["notes"])
        assert "converge" not in found["finding"]


@pytest.mark.parametrize("option", ["--l2 1", "--rare 0"])
def test_a_penalty_or_keeping_every_level_keeps_those_coefficients(shell, option):
    saved(with_few_of_one_class(loans()))
    shell.json(f"{FIT} --model logistic {option}")
    assert "debt=(missing)" in gd.load("m.json").features_


@pytest.mark.parametrize(("every", "kept"), [(4, True), (100, False)])
def test_many_gaps_of_one_class_are_kept_only_if_they_are_more_than_chance(every, kept):
    frame = loans(1000).assign(y=lambda d: d.index % every == 0)
    frame.loc[frame.index % 20 == 1, "debt"] = None
    result = gd.evaluate(frame, "y", model="logistic", in_sample=True, bootstrap=0)
    assert ("debt=(missing)" in result.models["logistic"].features_) == kept
    assert ("separation" in str(result.notes)) == kept


def test_a_held_out_quarter_with_few_of_a_class_points_to_cross_validation(shell):
    saved(loans(64))
    assert "hold only 4 of class 1" in shell.json(EVALUATE)["notes"][0]
    assert "hold only" not in str(shell.json(f"{EVALUATE} --repeats 10")["notes"])
    saved(loans(160))
    assert shell.json(EVALUATE)["notes"] == []


def test_filling_says_how_many_cells_had_a_new_level(shell):
    frame = saved(loans())
    shell.json(FIT)
    frame.loc[:2, "job"], frame.loc[3, "job"] = "pilot", None
    saved(frame)
    notes = shell.json("score m.json a.csv --output b.csv --fill-missing")["notes"]
    assert notes[-1].endswith('or else its first: 3 in "job".')
