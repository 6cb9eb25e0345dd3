"""A Numba that cannot run sends "auto" to NumPy."""

import numba
import numpy as np
import pytest

import gpudisc as gd
from gpudisc.backends import choice
from tests.backends.test_choice import run_beside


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
