"""What the API takes and gives. /openapi.json is made from these."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from akpca._monitor.events import Kind, Severity, Trend, Verdict
from akpca._service.limits import MAX_NOTE_LENGTH

Status = Literal["training", "normal", "alarm", "stopped", "silent", "failed"]
RowTime = Annotated[str, Field(description="ISO 8601, as the rows have it, with or without zone")]
ClockTime = Annotated[datetime, Field(description="By the service's own clock")]
Text = Annotated[str, Field(max_length=MAX_NOTE_LENGTH)]
Numbers = list[float | None]


class Problem(BaseModel):
    detail: str = Field(description="The cause, and the remedy")


class Accepted(BaseModel):
    rows: int


class Done(BaseModel):
    effect: str = Field(description="What follows from it, in words")


class Account(BaseModel):
    """Each row that has been read is in exactly one of the six classes after `read`."""

    read: int
    trained: int
    scored: int
    stopped: int
    seen: int
    late: int
    rejected: int
    alerts: int


class Stretch(BaseModel):
    """From `start` up to `end`, in the rows' time."""

    start: RowTime
    end: RowTime


class Asset(BaseModel):
    name: str
    status: Status
    rows: Account
    words: str = Field(description="Its state in a sentence")
    is_silent: bool = Field(
        description="Whether its rows have stopped coming, also during an alarm"
    )
    waiting: int = Field(description="Rows that are stored, and not yet in the account")
    severity: Severity | None = Field(description="The highest of its open events")
    open_events: list[int] = Field(description="Their ids, the most pressing first")
    unanswered: int = Field(description="Its events that nobody has acknowledged or marked")
    index: float | None = Field(description="Of the last scored row; 1 is the limit")
    training: float | None = Field(description="The share of its training rows that have come")
    latest: RowTime | None
    last_heard: ClockTime | None
    snoozed_until: ClockTime | None


class Sensor(BaseModel):
    name: str
    unit: str
    is_input: bool
    band: float | None = Field(description="How far a normal reading strays from the expected")


class Answer(BaseModel):
    """An entry of the log."""

    time: ClockTime
    action: str
    event: int | None
    words: str
    note: str


class AssetSummary(Asset):
    sensors: list[Sensor]
    first: RowTime | None = Field(description="The oldest row that can be drawn")
    trained_on: Stretch | None
    training_report: list[str] = Field(description="Paragraphs")
    warnings: list[str]
    maintenance: list[Stretch]
    log: list[Answer] = Field(description="The latest first")


class Variable(BaseModel):
    name: str
    actual: float | None
    expected: float | None


class Event(BaseModel):
    """The keys of the events file, and what people have made of it."""

    asset: str
    id: int
    state: Literal["started", "ended"]
    kind: Kind
    severity: Severity
    start: str | float = Field(description="ISO 8601; or a row's number, if it came with no time")
    end: str | float | None
    peak: float | None
    variables: list[Variable]
    trend: Trend
    recurrences: int
    constants: list[str]
    acknowledged: bool
    mark: Verdict | None
    note: str = Field(description="The latest")
    headline: str = Field(description="What is wrong, in a few words")
    words: str = Field(description="What moved, in a sentence")
    last: str | float = Field(description="Its last row so far")


class Story(Event):
    log: list[Answer] = Field(description="The latest first")
    similar: list[Event] = Field(description="Earlier events like it, the latest first")


class Curve(BaseModel):
    """The extremes in each bucket. An input has no expected values."""

    name: str
    low: Numbers
    high: Numbers
    expected_low: Numbers
    expected_high: Numbers
    band: float | None = Field(description="How far a normal reading strays from the expected")


class Series(BaseModel):
    """Times are milliseconds since 1970 by the clock on the plant's wall, as if it were UTC."""

    times: list[float] = Field(description="Of the first row in each bucket that has any")
    step: float = Field(description="The usual milliseconds from one bucket to the next")
    index: Numbers = Field(description="The highest in each bucket; null where none was scored")
    sensors: list[Curve]


class SourceState(BaseModel):
    name: str
    type: str
    status: Literal["starting", "up", "down", "silent"]
    words: str
    last_heard: ClockTime | None


class Site(BaseModel):
    name: str
    version: str
    now: ClockTime
    trouble: str | None = Field(description="Why rows cannot be stored, if they cannot")
    warnings: list[str]
    sources: list[SourceState]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Mark(Request):
    verdict: Verdict
    note: Text | None = None


class Remark(Request):
    note: Text


class Snooze(Request):
    seconds: float = Field(ge=0, le=366 * 86_400, description="From now; 0 ends a snooze")


class Period(Request):
    """From `start` up to `end`. A time with no zone is by the clock on the plant's wall."""

    start: str = Field(max_length=40, examples=["2024-03-01T08:00"])
    end: str = Field(max_length=40, examples=["2024-03-15T08:00"])
    note: Text | None = None
