"""What a report is about, in words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....acquisition.trials import Span
from ....analysis import Experiment, propose_window
from ...wording import counted, number

SIMULATED = "Simulated data"
_NOUNS = {
    "sound": ("sound", "sounds"),
    "image": ("image", "images"),
    "movie": ("movie", "movies"),
    "parameters": ("stimulus", "stimuli"),
}


@dataclass(frozen=True, eq=False)
class ReportFacts:
    """An experiment, without what was excluded from it."""

    experiment: Experiment
    units: tuple[str, ...]
    repeats: np.ndarray
    """(stimulus,) how many trials each had."""
    proposed_s: Span | None
    """The response window that the data suggest."""

    @classmethod
    def of(cls, experiment: Experiment) -> ReportFacts:
        kept = [at for at in range(len(experiment.trials)) if at not in experiment.excluded_trials]
        units = tuple(experiment.units[cell] for cell in experiment.data.unit_positions())
        repeats = np.bincount(experiment.data.played()[kept], minlength=len(experiment.stimuli))
        proposed_s = None if experiment.rows.segmented else propose_window([experiment.trials[at] for at in kept])
        return cls(experiment, units, repeats, proposed_s)

    @property
    def simulated(self) -> bool:
        return self.experiment.simulated

    @property
    def row_name(self) -> str:
        return "segment of a stimulus" if self.experiment.rows.segmented else "stimulus"

    def points_text(self) -> str:
        """For the caption of embeddings."""
        return f"In the embeddings each point is a {self.row_name}, and those that lie close are alike."

    def extent(self) -> str:
        """ "12 cells in 600 trials of 280 sounds"."""
        played = counted(int(np.count_nonzero(self.repeats)), *_NOUNS[self.experiment.stimuli.kind])
        return f"{counted(len(self.units), 'cell')} in {counted(int(self.repeats.sum()), 'trial')} of {played}"

    def windows(self) -> list[tuple[str, str]]:
        """The window that was used, and the one that the data suggest."""
        experiment = self.experiment
        if experiment.data.sums.edges_s is None:
            return [("Response", "one value a trial")]
        used = span_text(experiment.settings.span_s)
        if experiment.rows.segmented:
            return [("Segments", f"{len(experiment.rows):,}"), ("Window in each segment", used)]
        proposed = span_text(self.proposed_s) if self.proposed_s else "none: no clear response"
        return [("Window used", used), ("Window proposed from the data", proposed)]


def span_text(span_s: Span) -> str:
    """In milliseconds."""
    return f"{number(1000 * span_s[0], '.5g')} to {number(1000 * span_s[1], '.5g')} ms"
