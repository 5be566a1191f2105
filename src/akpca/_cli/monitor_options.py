"""The flags for a monitor's settings, which `monitor` and `retrain` share."""

from typing import Annotated, Any

from typer import Option

from akpca._base.words import split_items
from akpca._cli import options
from akpca._cli.options import MODEL, flag

_PLANT = "The plant"


def _settings(
    inputs: Annotated[
        list[str] | None,
        flag(_PLANT, "LIST", "The columns that drive it, such as set points or weather; or none."),
    ] = None,
    cycles: Annotated[
        str | None, flag(_PLANT, "LIST", "auto, none, day, week or day,week. [default: auto]")
    ] = None,
    settle: Annotated[
        str | None,
        flag(_PLANT, "ROWS|TIME", "Alert only gross alarms so soon after a start. [default: auto]"),
    ] = None,
    dead_after: Annotated[
        str | None,
        flag(
            _PLANT, "ROWS|TIME", "Alert a sensor that is silent or frozen so long. [default: auto]"
        ),
    ] = None,
    false_alarm_rate: Annotated[
        float | None, flag(MODEL, "SHARE", "Of normal rows. [default: 0.01]")
    ] = None,
    rebaseline_after: Annotated[
        int | None, flag(MODEL, "ROWS", "Accept a new normal after so many rows of alarm.")
    ] = None,
    learn: Annotated[
        bool | None,
        Option(
            "--learn/--no-learn", help="Follow slow change. [default: on]", rich_help_panel=MODEL
        ),
    ] = None,
    components: Annotated[
        float | None, flag(MODEL, "NUMBER", "A count, or a share of the variance.")
    ] = None,
    window: Annotated[
        int | None, flag(MODEL, "ROWS", "The span of the model. [default: as trained]")
    ] = None,
    lags: Annotated[
        int | None, flag(MODEL, "COUNT", "From how many earlier rows each is forecast.")
    ] = None,
    kernel: options.KernelName = None,
    gamma: options.Gamma = None,
) -> dict[str, Any]:
    """Those that were given, checked."""
    from akpca._pipeline.monitor_settings import parse_model

    return parse_model(
        inputs=split_items(inputs) if inputs else None,
        cycles=None if cycles is None else cycles.split(","),
        settle=settle,
        dead_after=dead_after,
        false_alarm_rate=false_alarm_rate,
        rebaseline_after=rebaseline_after,
        learn=learn,
        components=components,
        window=window,
        lags=lags,
        kernel=kernel,
        gamma=gamma,
    )


sets_up_a_monitor = options.gather_flags("settings", _settings)
