import pytest
from support.registry import acting_as, new_workspace


@pytest.fixture(autouse=True)
def as_lead(tmp_path):
    with acting_as(tmp_path, "lead"):
        yield


@pytest.fixture
def root(tmp_path, as_lead):
    """A workspace with six probes, no commit and no remote."""
    return new_workspace(tmp_path / "workspace")
