"""The monitor's constants. docs/benchmarks.md says on which data they were chosen.

A deviation is one sensor's usual standard deviation. Rows are counted among the scored ones.
"""

# Training
MIN_ROWS = 20
MAX_SUPPORT = 1000  # rows that a model holds
FOLDS = 5  # more give a tighter limit, which drift then crosses
FAR_SPANS, FAR_SHARE = 5, 0.25  # a row is dirty if this share of its sensors is so many spans out
ABSURD_SPANS = 100  # or if one sensor is
IDLE_ROWS = 10  # this many identical rows are a machine at rest, and not coarse sensors
DIRTY_LEVEL = 4  # times the 90% quantile of the smoothed index
# Times its upper quartile. Rows beyond either are another mode, which does not set the limit.
QUIET_LEVEL, LOUD_LEVEL = 0.4, 3.0
# A sensor whose spread is this many times that within an eighth of the rows has several levels.
# The smaller spread is then its scale, so that two grades blunt nothing.
LEVELS_APART = 8

# The place chart
WIDTHS = (1000, 25, 5, 1, 0.25)  # c in gamma = 1 / (2 c d), widest first
HOLLOW = 0.1  # the share of midpoints that must look abnormal for a narrow kernel to be of use
POWER_SLACK = 0.1  # a wider kernel that refuses this much fewer of them is preferred
WIDE_MARGIN, NARROW_MARGIN = 30.0, 1.3  # on its limit: a wide kernel holds only gross departures

# The forecast chart
RIDGE = 0.001  # variance that every value is taken to have, whatever the others do
OFFSET = 0.002  # and that each sensor has across all its lags alike: a small bias is harmless
GROUP_WIDTH = 192  # values forecast together; more sensors are split into groups
KNEE = 100.0  # deviations past all training values, from which a value grows by its logarithm
BLUNTING = 0.01  # of a row's mean square: the ridge under which its variables are blamed

# Learning
GATE = 1.3  # a gate at the limit itself would lock a drifting process out at its first false alarm
DELAY = 100  # quiet rows that must follow one before it is learned
ACCEPTED_EXCESS = 0.2  # of the way from a usual index to the limit: where an accepted state lies
SEPARATE_STATES = 16  # the latest accepted states, which can still be taken back

# Calls
QUIET_ROWS = 10  # this many in a row end an event
CALM_ROWS = 12  # without news, before a person is called again
ONSET_ALARMS = 10  # later, a fault has spread to other variables
LASTING_ALARMS = 60  # an alarm this long is announced, however faint
TWIN_ROWS = 1500
TWIN_SMOOTHING = 0.4
TWIN_MARGIN = 1.5  # times the 99% quantile in training
ESCALATION_MARGIN = 1.3  # times that again: a person has been called already
RECOVERED_INDEX = 2.0  # of one row: without smoothing, normal rows often pass the limit itself
SPIKE = 5.0  # a squared innovation beyond it counts by its logarithm
STRAY_ROWS = 7  # over which one sensor's error is taken by its median, which no spike moves
STRAY_DEVIATIONS = 5.0  # the least such error that counts
STRAY_CHANCE = 3.5  # the largest that noise gives
STRAY_MARGIN = 3.0  # times the excess of the largest of late: restless sensors raise the bar
STRAY_MOST, STRAY_HALF_LIFE = 12.0, 5000  # how large that can be, and how it fades
SAME_FAULT = 0.8  # the cosine between two events' profiles

# Sensors and drift
PATIENCE, LEAST_PATIENCE = 10, 50  # times the longest run in training; and rows
DRIFT_ROWS = 200  # over which a sensor's offset is averaged
DRIFT_DEVIATIONS = 3.5
DRIFT_HALF_LIFE = 10_000  # rows, of the memory that a sensor was told of, once it is back
