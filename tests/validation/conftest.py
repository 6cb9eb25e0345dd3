import pytest

from gpudisc.validation.refits import Refits


@pytest.fixture
def single_fits(monkeypatch):
    """A list that grows by one for each member that the batch hands to the single fit."""
    handed, single = [], Refits.single

    def counted(self, problem, *arguments):
        handed.append(problem)
        return single(self, problem, *arguments)

    monkeypatch.setattr(Refits, "single", counted)
    return handed
