import pytest

from sites import open_site


@pytest.fixture(scope="session")
def site():
    with open_site() as opened:
        yield opened
