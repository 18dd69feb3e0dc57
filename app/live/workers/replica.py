"""A worker's own copy of the experiment, which it reads from the experiment file and so costs the loop nothing."""

from dataclasses import replace

from ....acquisition import Trial
from ....acquisition.journal import JournalReader, LogEntry
from ....acquisition.progress import Progress, no_progress
from ....analysis import Experiment
from .. import messages as m
from ..settings import settings_of
from ..sharing import shared_recording, take_basis


class Replica:
    """Follows a loop's `Status`. Between calls of `follow`, its experiment stands still."""

    def __init__(self, origin: m.JournalLocation) -> None:
        self._reader = JournalReader(origin.journal)
        self._shared = origin.shared
        self._opened = shared_recording(origin.shared) if origin.opened else None
        self._earlier = len(self._opened.trials) if self._opened else 0
        self.log: list[LogEntry] = list(self._opened.log) if self._opened else []
        self._log_read = 0
        self._experiment: Experiment | None = None
        self._version = 0

    def prepare(self, progress: Progress = no_progress) -> Experiment:
        """Build the experiment at once, while the loop is still building its own copy."""
        self._experiment = Experiment.of(self._opened or self._reader.recording(), progress)
        if not self._experiment.trials:
            take_basis(self._shared, self._experiment.basis, self._version)
            self._experiment.warm_up()
        return self._experiment

    def follow(self, status: m.Status, progress: Progress = no_progress) -> Experiment:
        """The experiment as the status describes it."""
        if status.file and status.file != self._reader.path:  # it was moved, and the run goes on in a new one
            self._reader, moved = JournalReader(status.file), self._reader
            moved.close()
        experiment = self._experiment
        same_stimuli = status.features_version == self._version
        if experiment and same_stimuli and len(experiment.stimuli) < status.stimulus_count:
            more = self._reader.stimuli(len(experiment.stimuli))
            if more.space:
                experiment.add_points(more.points())
            else:
                experiment.add_stimuli(more)
                # Two additions taken as one can fit the features on other stimuli than the loop did.
                same_stimuli = experiment.stimuli.fitted == self._reader.state("stimuli").get("fitted")
        if not experiment or not same_stimuli or status.settings != settings_of(experiment):
            recording = experiment.recording() if experiment else self._opened or self._reader.recording()
            unchanged = same_stimuli and len(recording.stimuli) >= status.stimulus_count
            recording = replace(
                recording,
                stimuli=recording.stimuli if unchanged else self._reader.stimuli(),
                trials=[*recording.trials[: status.trials], *self._newer(len(recording.trials), status)],
                settings=status.settings,
                excluded_trials=status.excluded_trials,
                excluded_units=status.excluded_units,
            )
            experiment = self._experiment = Experiment.of(recording, progress, basis=experiment and experiment.basis)
            self._version = status.features_version
        if status.mode == "rig" and (labels := self._reader.state("unit_labels", {})) != experiment.unit_labels:
            experiment.unit_labels = labels
        for trial in self._newer(len(experiment.trials), status):
            experiment.add(trial)
        if (status.excluded_trials, status.excluded_units) != (experiment.excluded_trials, experiment.excluded_units):
            experiment.set_excluded(status.excluded_trials, status.excluded_units)
        take_basis(self._shared, experiment.basis, self._version)
        experiment.tests.restore(status.tests)
        return experiment

    def read_log(self, status: m.Status) -> None:
        if status.log_length > self._log_read:
            entries = self._reader.log(self._log_read)
            self._log_read += len(entries)
            self.log += [entry._replace(trials=entry.trials + self._earlier) for entry in entries]

    def close(self) -> None:
        self._reader.close()

    def _newer(self, have: int, status: m.Status) -> list[Trial]:
        return self._reader.trials(have, status.trials) if status.trials > have else []
