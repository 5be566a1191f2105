"""The demo's machines. Each row follows from its number alone; row 0 is the first to come live."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

FIRST_ROW = -1800
TRAINING_ROWS = 800
_FAULT_ROWS, _CYCLE_ROWS = 400, 560  # for which a fault lasts, and from one's start to the next
_GROWTH_ROWS = 40  # in which a fault gets most of the way to its full size
_THERMAL_LAG = 4  # rows

Wave = Callable[[int], float]  # a smooth wander between -1 and 1, so many rows ago
Signals = dict[str, tuple[float, float]]  # each sensor's true value, and its noise
Fault = dict[str, float | None]  # what it adds to each sensor; None for one that gives no reading


class Kind(NamedTuple):
    signals: Callable[[Wave, Wave], Signals]  # from the demand and the weather
    inputs: tuple[str, ...]
    faults: tuple[Fault, ...]  # they take turns
    running: str | None = None


def _simulate_pump(demand: Wave, weather: Wave) -> Signals:
    load, room = 0.88 + 0.1 * demand(0), 21 + 2 * weather(0)
    return {
        "Speed (rpm)": (2950 * load, 2),
        "Room temperature (°C)": (room, 0.05),
        "Flow (m³/h)": (120 * load, 0.7),
        "Discharge pressure (bar)": (9.5 * load**2, 0.04),
        "Motor current (A)": (14 + 58 * load**3, 0.3),
        "Bearing temperature (°C)": (room + 34 + 5 * demand(_THERMAL_LAG), 0.25),
        "Vibration (mm/s)": (2.4 * load, 0.07),
    }


def _simulate_compressor(demand: Wave, weather: Wave) -> Signals:
    load, intake = 0.7 + 0.2 * demand(0), 17 + 3 * weather(0)
    return {
        "Load (%)": (100 * load, 0.2),
        "Intake temperature (°C)": (intake, 0.05),
        "Air flow (m³/min)": (24 * load, 0.15),
        "Filter pressure drop (mbar)": (8 + 22 * load**2, 0.35),
        "Outlet pressure (bar)": (7.6 - 0.4 * load, 0.02),
        "Oil temperature (°C)": (68 + 0.5 * intake + 4 * demand(_THERMAL_LAG), 0.25),
        "Motor power (kW)": (22 + 110 * load, 0.6),
    }


def _simulate_fan(demand: Wave, weather: Wave) -> Signals:
    load, air = 0.8 + 0.15 * demand(0), 26 + 3 * weather(0)
    return {
        "Speed (rpm)": (1470 * load, 1.5),
        "Air temperature (°C)": (air, 0.05),
        "Duct pressure (Pa)": (1150 * load**2, 7),
        "Motor current (A)": (6 + 27 * load**3, 0.15),
        "Winding temperature (°C)": (air + 41 + 7 * demand(_THERMAL_LAG), 0.3),
        "Vibration (mm/s)": (3.1 * load, 0.09),
    }


def _simulate_chiller(demand: Wave, weather: Wave) -> Signals:
    load, water = 0.65 + 0.2 * demand(0), 27 + 2 * weather(0)
    return {
        "Cooling load (kW)": (700 * load, 1.5),
        "Cooling water temperature (°C)": (water, 0.04),
        "Chilled water temperature (°C)": (6 + 0.6 * load, 0.06),
        "Condenser pressure (bar)": (1.2 + 0.22 * water + 1.8 * load, 0.035),
        "Evaporator pressure (bar)": (3.7 - 0.4 * load, 0.015),
        "Motor power (kW)": (load * (75 + 2.2 * water), 0.6),
    }


_WARM_BEARING: Fault = {"Bearing temperature (°C)": 7, "Vibration (mm/s)": 0.5}
_WORN_IMPELLER: Fault = {"Flow (m³/h)": -9, "Discharge pressure (bar)": -0.4}
_BLOCKED_FILTER: Fault = {"Filter pressure drop (mbar)": 5, "Air flow (m³/min)": -0.6}
_FOULED_OIL_COOLER: Fault = {"Oil temperature (°C)": 5}
_DEAD_THERMOMETER: Fault = {"Winding temperature (°C)": None}
_IMBALANCE: Fault = {"Vibration (mm/s)": 0.9}
_FOULED_CONDENSER: Fault = {"Condenser pressure (bar)": 0.6, "Motor power (kW)": 6}
_LOW_REFRIGERANT: Fault = {"Evaporator pressure (bar)": -0.2, "Chilled water temperature (°C)": 0.6}

_PUMP = Kind(
    _simulate_pump,
    ("Speed (rpm)", "Room temperature (°C)"),
    (_WARM_BEARING, _WORN_IMPELLER),
    running='"Speed (rpm)" > 100',
)
_COMPRESSOR = Kind(
    _simulate_compressor,
    ("Load (%)", "Intake temperature (°C)"),
    (_BLOCKED_FILTER, _FOULED_OIL_COOLER),
)
_FAN = Kind(_simulate_fan, ("Speed (rpm)", "Air temperature (°C)"), (_DEAD_THERMOMETER, _IMBALANCE))
_CHILLER = Kind(
    _simulate_chiller,
    ("Cooling load (kW)", "Cooling water temperature (°C)"),
    (_FOULED_CONDENSER, _LOW_REFRIGERANT),
)


class Machine(NamedTuple):
    name: str
    kind: Kind
    first_fault: float = math.inf  # these are numbers of rows
    installed: int = FIRST_ROW
    stopped: float = math.inf

    def read(self, row: int) -> dict[str, float | None]:
        signals = self.kind.signals(_make_wave(self.name, row, 55), _make_wave("weather", row, 130))
        if row >= self.stopped:
            room = signals["Room temperature (°C)"]
            signals = {name: room if "°C" in name else (0, 0) for name in signals}
        fault, size = self._find_fault(row)
        random, readings = Random(f"{self.name} {row}"), dict[str, float | None]()
        for name, (value, noise) in signals.items():
            effect = fault.get(name, 0)
            reading = value + size * (effect or 0) + random.gauss(0, noise)
            readings[name] = None if effect is None else round(reading, 3)
        return readings

    def _find_fault(self, row: int) -> tuple[Fault, float]:
        """With the share of its full size that it has reached."""
        if row < self.first_fault:
            return {}, 0
        turn, age = divmod(row - int(self.first_fault), _CYCLE_ROWS)
        if age >= _FAULT_ROWS:  # it has been repaired
            return {}, 0
        return self.kind.faults[turn % len(self.kind.faults)], 1 - math.exp(-age / _GROWTH_ROWS)


def _make_wave(name: str, row: int, rows_a_radian: float) -> Wave:
    phase = sum(name.encode())

    def wave(n_ago: int) -> float:
        angle = (row - n_ago) / rows_a_radian + phase
        return 0.6 * math.sin(angle) + 0.3 * math.sin(math.e * angle) + 0.1 * math.sin(7.1 * angle)

    return wave


MACHINES = (
    Machine("Feed pump 1", _PUMP, first_fault=-150),
    Machine("Air compressor", _COMPRESSOR, first_fault=-60),
    Machine("Exhaust fan", _FAN, first_fault=-220),
    Machine("Chiller 1", _CHILLER, first_fault=100),
    Machine("Supply fan", _FAN),
    Machine("Feed pump 2", _PUMP, stopped=-500),
    Machine("Chiller 2", _CHILLER, installed=-200),
)
