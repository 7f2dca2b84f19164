import pytest

from evalgap.spec.errors import EvalgapError


class CollectedError(EvalgapError):
    """Ends a first look once its replies are in."""


@pytest.fixture
def collect_only(monkeypatch):
    """For a test of what is sent: `with collect_only():` leaves out the slow stages."""

    def stop(*arguments):
        raise CollectedError

    monkeypatch.setattr("evalgap.first_look.run.grade", stop)
    return lambda: pytest.raises(CollectedError)
