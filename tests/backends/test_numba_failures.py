"""A damaged cache costs a compilation, and a Numba that cannot run sends "auto" to NumPy."""

import numba
import numpy as np
import pytest

import gpudisc as gd
from gpudisc.backends import choice
from gpudisc.backends.numba.jit import kernel
from tests.backends.test_choice import run_beside


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """A function that defines one tiny kernel anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def define():
        def doubled(x):
            return x + x

        return kernel()(doubled)

    return define


def zeroed_middle(data):
    return data[: len(data) // 4] + bytes(len(data) // 4) + data[len(data) // 4 * 2 :]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda d: d[: len(d) // 2], zeroed_middle])
def test_a_damaged_cache_file_is_replaced(fresh_kernel, tmp_path, ending, damage):
    fresh_kernel()(1)
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    second, third = fresh_kernel(), fresh_kernel()
    assert (second(21), third(21)) == (42, 42)
    assert (len(second.stats.cache_hits), len(third.stats.cache_hits)) == (0, 1)


def test_code_cached_for_other_types_is_not_run(fresh_kernel, tmp_path):
    first = fresh_kernel()
    first(1), first(1.0)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert fresh_kernel()(1.25) == 2.5


def test_a_cache_that_cannot_be_written_is_done_without(fresh_kernel, tmp_path):
    doubled = fresh_kernel()
    (folder,) = tmp_path.iterdir()
    folder.rmdir()
    folder.touch()
    assert doubled(21) == 42


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'", "NUMBA_DISABLE_JIT"),
        ("open(folder + '/numba.py', 'w').write('raise OSError(\"no LLVM\")')", "no LLVM"),
    ],
)
def test_a_numba_that_cannot_run_is_passed_over_by_auto(tmp_path, setup, cause):
    code = (
        f"folder = {str(tmp_path)!r}\n{setup}\nimport importlib; importlib.invalidate_caches()\n"
        "print(gd.auc(Y * 20_000, SCORE * 20_000), 'numba' in gd.available_backends())\n"
        "gd.auc(Y, SCORE, backend='numba')"
    )
    run = run_beside(tmp_path, code)
    assert run.stdout == f"{8 / 9} False\n"
    assert "BackendError" in (last := run.stderr.splitlines()[-1]) and cause in last


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("primitive", ["rank", "placement_sums", "table", "resample", "moments"])
def test_numpy_takes_over_from_a_kernel_that_does_not_compile(monkeypatch, primitive, direction):
    def broken(*_):
        raise numba.TypingError("No implementation of function")

    monkeypatch.setattr(choice.load("numba"), primitive, broken)
    monkeypatch.setattr(choice.load(choice.AUTO_CPU), "failed", False)
    monkeypatch.setattr(choice, "is_small", lambda *_: False)
    monkeypatch.setattr(choice, "_has_cupy", lambda: False)
    rng = np.random.default_rng(0)
    y, score = rng.random(300) < 0.4, np.append(rng.normal(size=298).round(2), [-np.inf, 0])

    def results(backend):
        curve = gd.roc(y, score, direction=direction, backend=backend)
        means = gd.class_moments(score[:200, None], y[:200], backend=backend).means.ravel()
        return np.hstack([curve.auc, curve.thresholds, curve.bootstrap(20, rng=0).auc().low, means])

    with pytest.warns(RuntimeWarning, match="TypingError.* NumPy does the work") as caught:
        found = results("auto")
    assert len(caught) == 1
    np.testing.assert_allclose(found, results("numpy"), rtol=1e-12)
    with pytest.raises(numba.TypingError):
        results("numba")
