"""Every option that is typed takes effect, and every figure that is printed can be typed back."""

import re

import numpy as np
import pandas as pd
import pytest

from gpudisc.cli import application


def test_no_repeated_option_is_dropped(shell):
    single = [
        (name, option.opts[0])
        for name, command in application().commands.items()
        for option in command.params
        if option.opts[0].startswith("--") and not (option.multiple or option.is_flag)
    ]
    assert ("roc", "--output") in single
    for name, option in single:
        assert f"{option} takes one value" in shell.error(f"{name} {option} 2 {option}=3")


def test_missing_cells_add_up_over_options_and_the_saved_model(shell):
    x = [1, 2, 4, 3, 2, 6, -999, -888]
    pd.DataFrame({"y": [0, 0, 1, 1] * 2, "x": x}).to_csv("a.csv", index=False)
    line = "roc a.csv --target y --score x --bootstrap 0 --drop-missing"
    assert shell.json(f"{line} --missing=-999 --missing=-888")["rows"] == 6
    shell.text("fit a.csv --target y --missing=-999 --drop-missing --output m.json")
    line = "score m.json a.csv --drop-missing --output b.csv"
    assert shell.json(f"{line} --missing=-888")["unscored"] == 2


def test_na_stays_a_label_beside_other_missing_cells(shell):
    rows = {"y": ["NA", "EU", "EU", "NA", "EU"], "x": [1, 2, 4, 3, -999]}
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    line = "roc a.csv --target y --positive EU --score x --bootstrap 0 --drop-missing"
    assert shell.json(f"{line} --missing '' --missing=-999")["rows"] == 4


@pytest.mark.parametrize("seed", range(4))
def test_the_printed_threshold_reproduces_its_table_and_its_scores(shell, seed):
    rng = np.random.default_rng(seed)
    grade = rng.integers(0, 8, 500)
    y = (rng.random(500) < (grade + 1) / 10).astype(int)
    pd.DataFrame({"y": y, "grade": grade}).to_csv("a.csv", index=False)
    line = "evaluate a.csv --target y --model lda --in-sample --bootstrap 0"
    printed = re.search(r"^threshold +(\S+)$", shell.text(f"{line} --cost-fn 2"), re.M)[1]
    chosen = shell.json(f"{line} --cost-fn 2")["models"]["lda"]
    again = shell.json(f"{line} --threshold {printed}")["models"]["lda"]
    assert chosen["threshold"] == float(printed)
    assert again["confusion"] == chosen["confusion"]
    shell.text(f"fit a.csv --target y --threshold {printed} --output m.json")
    flagged = shell.json("score m.json a.csv --output b.csv")["predicted"]["1"]
    assert flagged == chosen["confusion"]["tp"] + chosen["confusion"]["fp"]


def test_a_threshold_is_printed_in_full(shell):
    assert " 0.12345678\n" in shell.text(
        "roc Pima.csv --target type --score ped --threshold 0.12345678 --bootstrap 0"
    )
    assert " 0.12345678 " in shell.text(
        "fit Pima.csv --target type --threshold 0.12345678 --output m.json"
    )


def test_months_split_in_calendar_order_and_other_words_do_not_split(shell):
    months = "Jan Feb Mar Apr May June July Aug Sept Oct Nov Dec".split()  # noqa: SIM905
    loans = pd.read_csv("Default.csv")[["default", "student", "balance"]][:1200]
    loans.assign(month=np.repeat(months, 100)).to_csv("a.csv", index=False)
    line = "evaluate a.csv --target default --model lda --bootstrap 0 --test-from"
    assert shell.json(f"{line} month=Oct")["training_rows"] == 900
    by_month = shell.json("roc a.csv --target default --score balance --by month --bootstrap 0")
    assert list(by_month["segments"]) == months
    assert "cannot tell the order" in shell.error(f"{line} student=Yes")


def test_fit_takes_as_many_classes_as_a_model_can_have(shell):
    y = np.arange(6000) % 1500
    x = y + np.random.default_rng(0).normal(size=6000)
    pd.DataFrame({"x": x, "y": y, "serial": np.arange(6000)}).to_csv("a.csv", index=False)
    shell.text("fit a.csv --target y --features x --output m.json")
    assert len(shell.json("score m.json a.csv --output b.parquet")["predicted"]) == 1500
    refusal = shell.error("fit a.csv --target serial --features x --output m.json")
    assert "6,000 values in 6,000 rows" in refusal
