"""Which variables are directions in degrees."""

import re

import numpy as np

from akpca._base.arrays import Floats
from akpca._tables.names import words_of

_ANGLE_NAME = re.compile(
    r"\b(?:\w*direction|w?dir|wd|mwd|winddir|\w*richtung|azimuth|heading|yaw|nacelle position)\b"
)
_SPREAD_NAME = re.compile(r"\b(?:sd|std|stdev|sigma|dev|deviation|error|rate|speed)\b")
_COMPASS_POINTS = 36  # a direction that stays under this is no angle in degrees
_TURN, _LEAST_CODE = 360, 999


def is_angle_name(name: str) -> bool:
    words = words_of(name)
    return bool(_ANGLE_NAME.search(words)) and not _SPREAD_NAME.search(words)


def is_in_degrees(values: Floats) -> bool:
    readings = values[np.abs(values) < _LEAST_CODE]
    return bool(len(readings) and readings.min() >= 0 and _COMPASS_POINTS < readings.max() <= _TURN)
