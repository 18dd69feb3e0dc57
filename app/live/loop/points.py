"""A run in a space: the ids of the points that are handed out, and their files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ....acquisition import Stimuli
from ....acquisition.stimuli import BLANK
from ....analysis import Suggestion
from ..spaces import renderer_of

NewPoints = dict[str, dict[str, Any] | None]


def is_listed(suggestion: Suggestion, stimuli: Stimuli) -> bool:
    """Whether its id is among the stimuli, and stands for its values."""
    position = stimuli.positions.get(suggestion.stimulus)
    return position is not None and stimuli.point(position) == suggestion.parameters


def with_lasting_ids(chosen: list[Suggestion], stimuli: Stimuli) -> tuple[list[Suggestion], NewPoints]:
    """The suggestions and their new points. The id proposed for one may since have gone to another rig's point."""
    new: NewPoints = {}
    named = []
    for suggestion in chosen:
        name, values = suggestion.stimulus, suggestion.parameters
        if not is_listed(suggestion, stimuli):
            name = stimuli.id_of(values) or next((known for known in new if new[known] == values), None)
            if name is None:
                new[name := BLANK if values is None else stimuli.free_id(new)] = values
        named.append(replace(suggestion, stimulus=name, reason=suggestion.reason.replace(suggestion.stimulus, name, 1)))
    return named, new


class StimulusFiles:
    """The file of each stimulus, if it has one. A ready-made space's are rendered beside the experiment file."""

    def __init__(self, stimuli: Stimuli, experiment_file: Path) -> None:
        self._renderer = renderer_of(stimuli.space)
        self._folder = experiment_file.with_name(f"{experiment_file.stem}-stimuli")
        self.of(stimuli, stimuli.ids[0])  # a folder that cannot be written is found now, and libraries are loaded

    def of(self, stimuli: Stimuli, stimulus: str) -> Path | None:
        position = stimuli.index(stimulus)
        if self._renderer and stimuli.space:
            return self._renderer.file(self._folder, stimuli.space, stimulus, stimuli.point(position))
        medium = stimuli.media[position] if stimuli.media else None
        return medium if isinstance(medium, Path) else None
