"""A damaged or unwritable cache costs only a compilation."""

import numba
import pytest

from gpudisc.backends.numba.jit import kernel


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
