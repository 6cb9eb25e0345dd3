"""`--scheduler` changes where the work is done, and nothing else."""

import socket
from pathlib import Path

import dask
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.cli.conftest import Shell
from tests.distributed.samples import loans

FIT = "fit loans --target status --positive bad --exclude id --output"


def write(frame):
    """One file has a single class, one has no rows, and only the last has every region."""
    Path("loans").mkdir(exist_ok=True)
    for number, rows in enumerate([slice(100), slice(0), slice(100, 450), slice(450, None)]):
        frame[rows].to_parquet(f"loans/{number}.parquet", index=False)


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = loans().assign(id=lambda rows: rows.index)
    write(frame)
    return frame


@pytest.fixture
def shell(capsys, frame):
    return Shell(capsys)


@pytest.fixture
def there(client):
    return f"--scheduler {client.scheduler.address}"


@pytest.mark.parametrize("model", ["lda", "qda", "logistic"])
def test_fit_saves_the_local_model(shell, frame, there, model):
    shell.text(f"{FIT} here.json --model {model}")
    shell.text(f"{FIT} there.json --model {model} {there}")
    found, expected = gd.load("there.json"), gd.load("here.json")
    assert found.features_ == expected.features_ == ["a", "b", "region=north", "region=south"]
    assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), 1e-9)


def test_score_writes_the_local_rows_in_order(shell, frame, there):
    frame.loc[:99, "b"] = frame.loc[500, "a"] = None
    write(frame)
    notes = shell.json(f"{FIT} model.json --drop-missing {there}")["notes"]
    assert notes == shell.json(f"{FIT} model.json --drop-missing")["notes"]
    assert notes[0].endswith('1 of the 234 of class "good". Missing cells: 100 in "b", 1 in "a".')
    score = "score model.json loans --keep id,region --drop-missing --output"
    found, expected = shell.json(f"{score} b.parquet {there}"), shell.json(f"{score} a.parquet")
    for name in "rows", "unscored", "predicted", "notes":
        assert found[name] == expected[name]
    pd.testing.assert_frame_equal(pd.read_parquet("b.parquet"), pd.read_parquet("a.parquet"))
    assert not list(Path().glob(".*"))


def test_roc_gives_the_local_bootstrap(shell, client, there):
    line = "roc loans --target status --positive bad --score a,b --bootstrap 200"
    before = client.cluster.scheduler.n_tasks
    assert shell.json(f"{line} {there}")["scores"] == shell.json(line)["scores"]
    assert client.cluster.scheduler.n_tasks > before


@pytest.mark.parametrize("model", ["lda", "qda", "logistic"])
def test_raw_rows_give_the_local_model(shell, frame, there, model):
    frame.loc[450:, "status"] = frame.status.str.upper()
    frame.loc[[460, 470], "a"] = frame.loc[[3, 500], "region"] = frame.loc[7, "status"] = None
    frame = frame.assign(constant=1.0, twice=2 * frame.b)
    write(frame)
    found = shell.json(f"{FIT} there.json --model {model} {there}")
    assert found["notes"] == shell.json(f"{FIT} here.json --model {model}")["notes"]
    assert ("regularised" in found["notes"][-1]) == (model == "qda")
    found, expected = gd.load("there.json"), gd.load("here.json")
    assert found.classes_.tolist() == ["bad", "good"]
    assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), 1e-7, 1e-12)
    frame.loc[599, "region"], frame.loc[598, "b"] = "west", None
    write(frame)
    # With "auto", a process that has already compiled the kernels would use another backend.
    score = "score here.json loans --fill-missing --backend numpy --output"
    assert shell.json(f"{score} b.csv {there}")["notes"] == shell.json(f"{score} a.csv")["notes"]
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_a_bad_file_gives_the_local_error(shell, frame, there):
    frame.loc[120, "b"] = float("inf")
    write(frame)
    found = shell.error(f"{FIT} model.json {there}")
    assert found.replace(f"{Path.cwd()}/", "") == shell.error(f"{FIT} model.json")
    assert not Path("model.json").exists()


def test_a_failed_score_leaves_the_old_output_and_no_parts(shell, frame, there):
    shell.text(f"{FIT} model.json")
    Path("out.csv").write_text("old")
    frame.loc[599, "region"] = "west"
    write(frame)
    assert '"west" at row 150' in shell.error(f"score model.json loans --output out.csv {there}")
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_a_scheduler_that_does_not_answer_is_named(shell):
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert "No Dask scheduler answers" in shell.error(f"{FIT} m.json --scheduler {address}")


def test_workers_read_every_file_in_one_number_format(shell, there):
    for name, decimals in ("a", ""), ("b", ",00"):
        cells = [f"{n % 2}\t{1 + n % 2 + n % 3}.{100 + n}{decimals}\n" for n in range(40)]
        Path(f"{name}.tsv").write_text("y\tx\n" + "".join(cells))
    shell.text(f"fit '*.tsv' --target y --output m.json {there}")
    assert gd.load("m.json").means_.ravel().tolist() == pytest.approx([2119, 3070])
    Path("c.tsv").write_text("y\tx\n0\t5%\n")
    assert "different scales" in shell.error(f"score m.json '*.tsv' --output o.csv {there}")


def test_workers_read_the_keys_in_folder_names(shell, frame, there):
    frame.to_parquet("regions", index=False, partition_cols=["region"])
    shell.text(f"{FIT.replace('loans', 'regions')} there.json {there}")
    shell.text(f"{FIT} here.json")
    found, expected = gd.load("there.json"), gd.load("here.json")
    assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), 1e-9)
