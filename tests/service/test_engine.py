import time
from contextlib import closing

from akpca._service.bookkeeper import Bookkeeper
from akpca._service.engine import Engine
from akpca._service.messenger import Messenger
from akpca._service.roll import Roll
from akpca._service.scoring.progress import Progress
from akpca._service.settings import AssetSettings, Settings
from akpca._service.standing import Arrivals
from akpca._service.store.database import Database
from akpca._service.store.states import Gist
from akpca._service.workers import Worker, WorkerLostError
from tests.service.running import PATIENCE

GIST = Gist(0, 0, {}, {}, None, False, None, 1.0, [], None)


def test_an_asset_that_ends_its_worker_fails_alone(tmp_path, monkeypatch):
    def carry_out(_, orders):
        if any(order.asset == "huge" for order in orders):
            raise WorkerLostError
        return [Progress(order.asset, GIST._replace(seq=1)) for order in orders]

    monkeypatch.setattr(Worker, "carry_out", carry_out)
    assets, notices = dict.fromkeys(["a", "b", "huge"], AssetSettings()), []
    with closing(Database(tmp_path / "akpca.db")) as store:
        roll = Roll(Settings(tmp_path, jobs=1, assets=assets), store, notices.append)
        for standing in roll:
            standing.gist, standing.saved_gist, standing.arrivals = GIST, GIST, Arrivals(seq=1)
        engine = Engine(roll, Bookkeeper(roll, Messenger(roll, "")))
        engine.start()
        deadline = time.monotonic() + PATIENCE
        while not roll.get("huge").failure and time.monotonic() < deadline:
            time.sleep(0.01)
        engine.stop()
    assert [notice.asset for notice in notices] == ["huge"]
