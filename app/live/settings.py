"""Analysis settings as the plain values that are stored and sent."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...acquisition.errors import check_choice
from ...analysis import Experiment, Settings


def settings_of(experiment: Experiment) -> dict[str, Any]:
    return asdict(experiment.settings)


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that have a value, checked and with times in seconds."""
    for name in settings:
        check_choice("setting", name, asdict(Settings()))
    chosen = {name: value for name, value in settings.items() if value is not None}
    checked = asdict(Settings(**chosen))
    return {name: checked[name] for name in chosen}
