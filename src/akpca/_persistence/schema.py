"""The keys of a model file, and the field that each one is read into.

The keys are the format. To rename a field, keep its key: `keys("rows", old_key="new_field")`.
To add, drop or change a key, raise `FORMAT` and write a migration.
"""

from akpca._base import batch
from akpca._base.time import Times
from akpca._core.batch import Spectrum
from akpca._core.coordinates import Alignment, Coordinates, Reference
from akpca._core.drift.features import FeatureMap, Scaler
from akpca._core.drift.reference import Reference as DriftReference
from akpca._core.drift.sliding import SlidingWindow
from akpca._core.kernels import Kernel
from akpca._core.landmarks.aligning import Bearings
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.novelty import RobustFit
from akpca._core.landmarks.reservoir import Reservoir
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.span import Span
from akpca._core.landmarks.summary import LastChoice, Plan, Summary
from akpca._core.landmarks.tracker import LandmarkTracker
from akpca._core.ritz import Directions
from akpca._core.subspace import Subspace
from akpca._core.window.polish import Polish
from akpca._core.window.saved import SavedWindow, SolverCache
from akpca._core.window.schedule import Schedule
from akpca._core.window.state import Basis, Products, Window
from akpca._estimators.drift import _Learned as LearnedDrift
from akpca._estimators.drop_in import _Learned as LearnedBatch
from akpca._estimators.model import Columns
from akpca._estimators.outliers import _Learned as LearnedOutliers
from akpca._estimators.warm_up import Stream
from akpca._monitor import alerts, delay, episodes, event_log, events, explain, recipe, timeline
from akpca._monitor.detectors import (
    adaptive_chart,
    calendar,
    drift,
    forecast,
    kernel_chart,
    landmarks,
    limits,
    memory,
    modes,
    reference,
    steps,
)
from akpca._monitor.intake import angles, clock, columns, context, health, stream
from akpca._monitor.state import Averages, LastAlerted, MonitorState
from akpca._monitor.training.fit import Learned as LearnedMonitor
from akpca._persistence.codec import FileSchema, keys
from akpca.baselines._base import Learned as LearnedBaseline
from akpca.baselines._gram_tracker import _Eigenpairs
from akpca.baselines._truncated import _Window

_SHARED: FileSchema = {
    Columns: keys("n_features labels are_names units"),
    batch.Schema: keys("columns labels extras has_names"),
    batch.Column: keys("name role unit cell_unit is_sparse"),
    Times: keys("nanoseconds offsets kind"),
    Kernel: keys("form gamma degree coef0 anchor offset scale"),
    Subspace: keys(
        "kernel support coefficients mean_weights variances total_variance mean_scores mean_norm"
    ),
    Stream: keys("tracker first_rows"),
    Coordinates: keys("alignment glide review_at references"),
    Alignment: keys("rotation shift"),
    Reference: keys("subspace alignment n_seen"),
}

_WINDOW: FileSchema = {
    SavedWindow: keys("n_wanted coefficients variances window cache coordinates"),
    Window: keys("kernel capacity half_life n_seen next_slot rows weights"),
    SolverCache: keys("products basis schedule polish accumulated_error n_steps"),
    Products: keys("with_mean diagonal magnitude rebuild_ratio"),
    Basis: keys("directions mixing variances"),
    Directions: keys("coefficients scores"),
    Schedule: keys("n_tracked polishes_per_window polish_at earliest_polish_at"),
    Polish: keys("staying residuals product n_strips strips_done"),
}

_LANDMARKS: FileSchema = {
    LandmarkTracker: keys("plan summary n_wanted waiting guide guide_rows bearings"),
    Bearings: keys("rows shares targets n_seen coordinates"),
    Plan: keys("n_landmarks half_life seed"),
    Summary: keys("span moments sample n_rows cache"),
    Span: keys("kernel landmarks axes"),
    Moments: keys("weight mean covariance missed"),
    Sample: keys("rows weights"),
    LastChoice: keys("weight missed"),
    LearnedOutliers: keys("sample kernel contamination fit threshold"),
    Reservoir: keys("rows size n_seen"),
    RobustFit: keys("span moments is_learned originals count ridge"),
}

_BATCH: FileSchema = {
    LearnedBatch: keys("rows is_single kernel spectrum dual_coefficients"),
    Spectrum: keys("eigenvalues eigenvectors column_means"),
    LearnedBaseline: keys("n_seen state"),
    _Eigenpairs: keys("kernel rows values vectors width"),
    _Window: keys("subspace scores"),
}

_DRIFT: FileSchema = {
    LearnedDrift: keys("reference window"),
    DriftReference: keys(
        "feature_map centre counts n_rows n_held_out sample blocks usual_rows is_ordered seed"
    ),
    FeatureMap: keys(
        "subspace kernel_scaler column_scaler damping fingerprints shrinkage column_cap"
    ),
    Scaler: keys("centre scale"),
    SlidingWindow: keys("length recent n_seen size is_alarm rough_lead"),
}

_MONITOR: FileSchema = {
    LearnedMonitor: keys(
        "columns set_aside training report", place_width="kernel_width", watch="state"
    ),
    MonitorState: keys(
        "n_variables width intake log profile index policy recent recent_numbers n_rows "
        "accepted_at alarmed_until is_known_fault is_frozen last_shifts memory "
        "step_chart clock calendar n_strays last_alerted",
        normal="reference",
        drift="drift_chart",
        levels="averages",
        guard="delay",
        recall="episodes",
    ),
    Averages: keys(
        "forecast",
        place="kernel",
        anchored_place="fixed_kernel",
        anchored_forecast="fixed_forecast",
    ),
    recipe.Recipe: keys(
        "false_alarm_rate smoothing lags kernel gamma n_components standardize limit window"
    ),
    columns.Columns: keys("schema kept"),
    stream.Intake: keys("last_rows health angles context"),
    health.SensorHealth: keys("patience rests last_values allowances"),
    health.Allowance: keys("event sensor is_gap n_rows"),
    angles.Angles: keys("longest_step middle since"),
    LastAlerted: keys("end profile"),
    clock.Clock: keys("step pause settling last_time since_start"),
    context.Context: keys(
        "features centre noise swings is_driven regression noisiness familiar means standing "
        "residuals new_features new_targets jump_limits last_misses jumped_to pause_errors "
        "n_since_start"
    ),
    context.Features: keys("columns centre scale rates frequencies phases"),
    context.Regression: keys("gram cross ridges"),
    delay.LearningDelay: keys("queue released level"),
}

_DETECTORS: FileSchema = {
    reference.ReferenceModel: keys(
        "recipe window n_offered", anchors="modes", learner="adaptive_chart", accepted="mode_chart"
    ),
    modes.ReferenceModes: keys("units training n_training usual_distance tail", states="accepted"),
    modes.Mode: keys("events origin shift widening rows profile"),
    forecast.Units: keys("centre scale knee groups"),
    forecast.Moments: keys("mean covariance"),
    limits.Tail: keys("mean deviation n_independent"),
    adaptive_chart.AdaptiveChart: keys("size rows mean tracker", baseline="trained"),
    kernel_chart.KernelChart: keys("centre scale subspace t2_mean spe_mean limit"),
    memory.Memory: keys(
        "whitening landmarks usual limit points distances rows unseen unseen_rows alerted"
    ),
    landmarks.Landmarks: keys("points rows last_matched is_apart"),
    memory.Span: keys("start stop"),
    steps.StepChart: keys("values levels errors records this_tile last_tile stepping out"),
    calendar.Calendar: keys("cycles waiting waiting_times"),
    calendar.Cycle: keys("period turn reach past"),
    calendar.Turns: keys("reaches"),
    drift.DriftChart: keys("average", announced="alerted"),
}

_EVENTS: FileSchema = {
    events.Event: keys(
        "kind start end peak peak_row ongoing variables contributions by_deviation id "
        "announced_at actual expected peak_variables start_time end_time severity trend "
        "recurrences constants plausible"
    ),
    events.EventEmitter: keys(
        "min_rows min_seconds open_ids alerts transitions remind_rows remind_seconds"
    ),
    events.EventTransition: keys("step row event was_alerted verdict severity_before"),
    events.OpenAlert: keys("id severity n_rows seconds"),
    event_log.EventLog: keys("names next_id closed sensors escalation alarm timeline emitter"),
    event_log.Run: keys("event onset n_onset strongest reading peak_shares"),
    event_log.Reading: keys("actual expected constants plausible"),
    explain.Contributions: keys("drops deviations total"),
    alerts.AlertPolicy: keys(
        "n_calm n_since_step n_alarms n_unexpected n_large n_quiet n_in_burst n_bursts "
        "n_since_repeat n_since_alert size earlier_size alerted_size is_alerted is_escalated "
        "has_worsened"
    ),
    episodes.EventMemory: keys("episodes faults"),
    episodes.Episode: keys("event rows profile", is_announced="is_alerted"),
    episodes.Fault: keys("event profile"),
    timeline.Timeline: keys("first_row times"),
    timeline.Stretch: keys("n_rows start_time end_time"),
}

SCHEMA: FileSchema = (
    _SHARED | _WINDOW | _LANDMARKS | _BATCH | _DRIFT | _MONITOR | _DETECTORS | _EVENTS
)
