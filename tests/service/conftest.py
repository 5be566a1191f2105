import pytest

from tests.service.running import Running


def starter(tmp_path_factory):
    services = []

    def start(toml="", is_afresh=False):
        services.append(Running(tmp_path_factory.mktemp("site"), toml, is_afresh))
        return services[-1].start()

    yield start
    for service in services:
        service.kill()
        service.client.close()
        assert "Traceback" not in service.log, service.log


@pytest.fixture
def start_service(tmp_path_factory):
    yield from starter(tmp_path_factory)


@pytest.fixture(scope="module")
def start_shared_service(tmp_path_factory):
    yield from starter(tmp_path_factory)
