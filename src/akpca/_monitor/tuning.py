"""The monitor's constants. docs/benchmarks.md says on which data they were chosen.

A deviation is one sensor's usual standard deviation. Rows are counted among the scored ones.
"""

# Training. A span reaches from a sensor's 5% quantile to its 95% quantile.
MIN_ROWS = 20
MAX_SUPPORT = 1000  # rows that a model holds
FOLDS = 5  # more give a tighter limit, which drift then crosses
FAR_SPANS, FAR_SHARE = 5, 0.25  # a row is dirty if this share of its sensors is so many spans out
ABSURD_SPANS = 100  # or if one sensor is
IDLE_ROWS = 10  # this many identical rows are a machine at rest, and not coarse sensors
DIRTY_LEVEL = 4  # a stretch is dirty past this many times the 90% quantile of the smoothed index
# Times the upper quartile of that index. Rows beyond either do not set the limit.
QUIET_LEVEL, LOUD_LEVEL = 0.4, 3.0
# A sensor whose spread is this many times that within an eighth of the rows has several levels, as
# with two grades of a product. The smaller spread is then its scale, so that small faults show.
LEVELS_APART = 8

# The T²/SPE chart. A midpoint lies half way between two training rows.
WIDTHS = (1000, 25, 5, 1, 0.25)  # c in gamma = 1 / (2 c d), widest first
HOLLOW = 0.1  # the share of midpoints that must look abnormal for a narrow kernel to be of use
POWER_SLACK = 0.1  # a wider kernel is preferred unless its share is smaller by more than this
WIDE_MARGIN, NARROW_MARGIN = 30.0, 1.3  # times its limit: a wide kernel is for gross faults alone

# The forecast chart
RIDGE = 0.001  # variance that is added to every value
BIAS = 0.002  # variance that is added to a sensor and its lags together: a small bias is harmless
GROUP_WIDTH = 192  # values forecast together; more sensors are split into groups
KNEE = 100.0  # deviations past all training values, from which a value grows by its logarithm
CONTRIBUTION_RIDGE = 0.01  # times a row's mean square: the ridge for finding its contributions

# Learning
GATE = 1.3  # the highest index that is learned; at 1, a false alarm could stop a drift for good
DELAY = 100  # quiet rows that must follow a row before it is learned
ACCEPTED_EXCESS = 0.2  # an accepted mode's index: this share of the way from usual to the limit
SEPARATE_MODES = 16  # the latest accepted modes, which can still be taken back

# Alerts
QUIET_ROWS = 10  # this many rows without an alarm end an event
CALM_ROWS = 12  # with nothing new, before an alarm can be alerted again
ONSET_ALARMS = 10  # rows that name an event's variables; later, a fault has spread to others
LASTING_ALARMS = 60  # an alarm this long is alerted, however faint
NOVELTY_ROWS = 1500  # that the novelty detector holds
NOVELTY_SMOOTHING = 0.4
NOVELTY_MARGIN = 1.5  # its limit, as a multiple of the 99% quantile in training
ESCALATION_MARGIN = 1.3  # times that limit, for a second alert during one alarm
RECOVERED_INDEX = 2.0  # of one row; without smoothing, normal rows often pass the limit itself
SPIKE = 5.0  # a squared innovation beyond this counts by its logarithm
SAME_FAULT = 0.8  # the least cosine between the profiles of two events that are alike

# The residual chart, in deviations
OFFSET_ROWS = 7  # over which a sensor's offset is the median residual, so that no spike moves it
OFFSET_LIMIT = 5.0
CHANCE_OFFSET = 3.5  # the largest that noise gives
OFFSET_MARGIN = 3.0  # the limit rises by this many times the excess of the record over chance
LARGEST_OFFSET = 12.0  # a larger one counts as this
OFFSET_HALF_LIFE = 5000  # rows, in which the record fades

# Failed sensors and drift
PATIENCE = 10  # a sensor has failed after this many times its longest rest in training
LEAST_PATIENCE = 50  # and at least this many rows
DRIFT_ROWS = 200  # over which a sensor's residual is averaged
DRIFT_DEVIATIONS = 3.5
DRIFT_HALF_LIFE = 10_000  # rows, in which an alerted drift is forgotten once the sensor is back
