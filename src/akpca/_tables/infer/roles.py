"""The role of each variable: a sensor, a direction in degrees, a flag or a running total."""

import re

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.batch import Column, Role
from akpca._base.roles import TURN, crosses_north, infer_roles
from akpca._base.time import Times
from akpca._tables.names import words_of
from akpca._tables.sentinels import Sentinels

_ANGLE_NAME = re.compile(
    r"\b(?:\w*direction|w?dir|wd|mwd|winddir|\w*richtung|azimuth|heading|yaw|nacelle position)\b"
)
_SPREAD_NAME = re.compile(r"\b(?:sd|std|stdev|sigma|dev|deviation|error|rate|speed)\b")
_DEGREES = re.compile(r"(?i)[°º]t?|deg\.?t?|degrees?|grad")
_COMPASS_POINTS = 36  # a direction that stays under this is no angle in degrees
_FEWEST_ROWS = 20  # on which a column's behaviour is judged


def with_roles(columns: list[Column], values: Floats, times: Times | None) -> list[Column]:
    """By the `values` of consecutive rows, oldest first."""
    values = values.copy()
    if len(values):
        for i, code in Sentinels([column.unit for column in columns]).find(values):
            values[values[:, i] == code, i] = np.nan
    found = []
    for column, role, own in zip(columns, infer_roles(values, times), values.T, strict=True):
        if column.role is Role.FLAG:
            role = Role.FLAG
        elif role is not Role.SENSOR and _is_stated_angle(column, own):
            role = Role.ANGLE
        elif len(values) < _FEWEST_ROWS and role is not Role.SENSOR:
            role = Role.POSSIBLE_ANGLE
        found.append(column._replace(role=role))
    return found


def _is_stated_angle(column: Column, values: Floats) -> bool:
    """A name such as "wind direction" suffices. A unit of degrees needs a step over north."""
    words = words_of(column.name)
    is_named = _ANGLE_NAME.search(words)
    if _SPREAD_NAME.search(words) or not (is_named or _DEGREES.fullmatch(column.unit)):
        return False
    readings = values[~np.isnan(values), None]
    if not len(readings) or readings.min() < 0 or not _COMPASS_POINTS < readings.max() <= TURN:
        return False
    return bool(is_named or crosses_north(readings, np.array([TURN])).any())
