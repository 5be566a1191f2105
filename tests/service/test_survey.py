from akpca._service import limits
from akpca._service.records import Record, Stamp
from akpca._service.scoring.survey import sample_of


def test_the_sample_has_every_sensor_but_stays_within_the_limit():
    usual = [Record(Stamp(0, None), dict.fromkeys("abcdefghi", 1.0))] * 20_000
    made_up = [Record(Stamp(0, None), {f"x{i}": 1.0}) for i in range(2 * limits.MAX_SENSORS)]
    sample = sample_of([usual, made_up[:1] * 5, usual])
    assert sample == usual[:12_000] + made_up[:1]
    names = {name for record in sample_of([usual, made_up]) for name in record.cells}
    assert len(names) == limits.MAX_SENSORS
