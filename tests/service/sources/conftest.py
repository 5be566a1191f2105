import pytest

from tests.service.sources.servers import Mosquitto, PostgreSQL, serving


@pytest.fixture(scope="session")
def broker():
    with serving(Mosquitto) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with serving(PostgreSQL) as server:
        yield server
