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
NARROW_MARGIN = 1.3  # times its limit, since the forecast chart has false alarms of its own

# The forecast chart
RIDGE = 0.001  # variance that is added to every value
BIAS = 0.002  # variance that is added to a sensor and its lags together: a small bias is harmless
GROUP_WIDTH = 192  # values forecast together; more sensors are split into groups
KNEE = 100.0  # deviations past all training values, from which a value grows by its logarithm
CONTRIBUTION_RIDGE = 0.01  # times a row's mean square: the ridge for finding its contributions

# Learning
TILE_ROWS = 50  # the detectors learn after each so many
GATE = 1.3  # the highest index that is learned; at 1, a false alarm could stop a drift for good
DELAY = 100  # quiet rows that must follow a row before it is learned
ACCEPTED_EXCESS = 0.2  # an accepted mode's index: this share of the way from usual to the limit
SEPARATE_MODES = 16  # the latest accepted modes, which can still be taken back

# The memory
LANDMARKS = 300
SOFTENING = 4.0  # deviations, from which a value grows by its logarithm
MEMORY_RIDGE = 0.05  # variance that is added to every value before whitening
MEMORY_DELAY = 25  # rows that a row waits at least, before it can become a landmark
# Without a match for either, a landmark of an alerted event is forgotten.
FORGETTING_ROWS, FORGETTING_HOURS = 500, 24
USUAL_ROWS, USUAL_SHARE = 5000, 0.99  # the usual distance is this quantile of so many latest rows
NOVELTY_MARGIN = 2.1  # times the usual distance, a row is novel
LEAST_NOVELTY = 2.0  # deviations. With few sensors, landmarks lie closer together than the noise.
APART_ROWS = (10, 30)  # before and after a novel row in alarm, that are kept apart with it

# The step chart, in deviations
LEVEL_ROWS = 7  # over which a sensor's level is the median
STEP_LIMIT = 4.5
CHANCE_STEP = 6.0  # the largest that noise gives, in a sensor that holds each value for some rows
STEP_MARGIN = 8.0  # all limits rise by this many times the excess of any record over chance
LARGEST_STEP = 12.0  # a larger one counts as this
STEP_HALF_LIFE = 20_000  # rows, in which the record fades
LEAST_OFFSET = 3.0  # from what the other sensors expect, at which a sensor that stepped is in alarm

# The calendar. A value belongs to another time if it lies beyond its slot's band by all of these:
SWING_SHARE = 0.3  # of the sensor's swing over the cycle
CHANCE_MARGIN = 2.0  # times the most by which past turns have differed
LEAST_SWING = 1.0  # deviations
STRAY_ROWS = 3  # in a row, before that raises an alarm
ROUTINE_MINUTES = 20  # that an alarm must last, to become usual at its time
ROUTINE_MARGIN = 3.0  # times its usual index, up to which an alarm at its usual time is not alerted

# The context. Residuals are in units of a sensor's noise.
CURVATURE = 1.0  # how far a sensor is expected to depart from a straight line, against its slope
RIDGE_SLACK = 1.02  # times the least error
# Past this leverage few rows lie near, and they are not independent. So the excess counts more.
SURE_LEVERAGE, DOUBT = 0.2, 4.0
NOISE_RANGE = (0.7, 20.0)  # within which the noise at one operating point may differ from the usual
FAMILIAR_SHARE = 0.5  # of the training rows lie at operating points that teach nothing more
ODD_RESIDUAL = 5.0  # a row with a larger one is not learned
STANDING_RESIDUAL = 3.0  # a larger median over a tile is a fault
JUMP = 6.0  # times the usual change from row to row. While the inputs are steady, that is a fault.
STEADY_INPUT = 0.25  # deviations, within which it lies of its mean over the last few rows

# Pauses
PAUSE_STEPS = 6  # a step between rows is a pause past this many times the median
ROUTINE_STEPS = 0.95  # and past twice this quantile
SETTLING_MARGIN = 1.5  # times the longest alarm after a start in training

# Alerts. A row's size is its index before smoothing.
QUIET_ROWS = 10  # this many rows without an alarm end an event
CALM_ROWS = 60  # with nothing novel, before something novel is alerted again
STEP_CALM_ROWS = 7  # the same for a step in another sensor
ONSET_ALARMS = 10  # rows that name an event's variables; later, a fault has spread to others
PLAUSIBLE_ERROR = 3.0  # times the usual error of what is expected, within which a sensor is not off
LASTING_ALARMS, LASTING_HOURS = 60, 4  # an alarm that reaches either is alerted, however faint
LARGE_SIZE, LARGE_ALARMS = 4.0, 15  # and so is one with so many rows of this size
SEVERE_SIZE, GROSS_SIZE = 10.0, 30.0  # make the severity high: one if it lasts, the other at once
SETTLING_GROSS_SIZE = 1000.0  # is alerted even after a start
SIZE_ROWS = 50  # over which an alarm's size is averaged
WORSENING = 4.0  # times its size at the last alert, it is alerted again: twice the deviations
WORSENING_ROWS = 100  # after an alert, in which the size that it is held against still grows
TRENDING = 1.5  # times its earlier size, it is rising
RECURRENCE_ROWS = 100  # within which a like alarm is the same fault again
RECURRENCES = 4  # of a fault that was alerted, after which it is alerted as recurring
SPIKE = 5.0  # a squared innovation beyond this counts by its logarithm
SAME_FAULT = 0.8  # the least cosine between the profiles of two events that are alike

# Failed sensors and drift. A sensor has failed after so many times its usual longest rest.
PATIENCE = 10  # if it repeats a value, or reports only now and then
GAP_PATIENCE = 3  # if it is missing, or stops reporting at its regular times
LEAST_PATIENCE = 50  # rows
DRIFT_ROWS = 200  # over which a sensor's residual is averaged
DRIFT_DEVIATIONS = 3.5
DRIFT_HALF_LIFE = 10_000  # rows, in which an alerted drift is forgotten once the sensor is back
