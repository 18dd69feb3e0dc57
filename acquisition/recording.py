"""What a file holds once it is loaded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .iso_plans import IsoPlan
from .sites import Site, sites_in
from .stimuli import Stimuli
from .trials import Trial

if TYPE_CHECKING:
    from .journal.log import LogEntry

ResponseKind = Literal["spikes", "values"]


@dataclass(frozen=True, eq=False)
class Recording:
    """Stimuli, units and trials, in the order played."""

    stimuli: Stimuli
    units: tuple[str, ...]
    trials: Sequence[Trial]
    name: str = "recording"
    unit_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each label, such as area or depth, its text by unit."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Analysis settings stored with the recording, named as the fields of `analysis.Settings`."""
    excluded_trials: frozenset[int] = frozenset()
    """Positions in `trials` that the user left out."""
    excluded_units: frozenset[str] = frozenset()
    remarks: tuple[str, ...] = ()
    """What loading left out or repaired, in words for the user."""
    log: tuple[LogEntry, ...] = ()
    """What was suggested, played, noted and changed during a live run."""
    response_kind: ResponseKind | None = None
    """Whether a trial holds spike times, or one value for each unit. Set from the trials; None while there are none."""
    simulated: bool = False
    """The responses come from a simulation, as reports then say. Always so for the simulated rig's cells."""
    numbered_units: bool = False
    """The ids only number the units, as a sorter's or an array's do, so another recording shares them by chance."""
    tests: tuple[IsoPlan, ...] = ()
    """The frozen prediction of every iso-response test that was started."""

    def __post_init__(self) -> None:
        from .simulated.cells import REHEARSED, has_simulated_cells

        if self.trials:
            object.__setattr__(self, "response_kind", "values" if self.trials[0].spikes is None else "spikes")
        if has_simulated_cells(self.units) or any(entry.text == REHEARSED for entry in self.log):
            object.__setattr__(self, "simulated", True)

    @property
    def unit_sites(self) -> dict[str, Site]:
        """Each unit's probe, peak channel and position in micrometres, where its labels give them."""
        return sites_in(self.unit_labels)
