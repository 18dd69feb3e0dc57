"""The dialog that starts or resumes an experiment at the rig."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtWidgets import QDialog, QGridLayout, QSizePolicy, QWidget

from ....acquisition import InputError, Space
from ....acquisition.errors import some
from ....acquisition.files.saving import atomic
from ....acquisition.progress import Progress
from ....acquisition.sources import TtlSpec, check_spec
from ....acquisition.sources.codes import code_book
from ....acquisition.space_files import load_stimuli_or_space
from ...home import home
from ...live import messages as m
from ...live.rig_server.server import SHORTEST_TOKEN, check_address
from ...live.spaces import renderer_of
from ...ui import Check, Form, JobBar, Label, Number, PathField, Text, ask_open, button, column, row, run_job
from .source_form import SourceForm
from .space_editor import SpaceEditor

if TYPE_CHECKING:
    from ....acquisition import Stimuli
    from ...live.rig_check import Finding
    from .link_text import Tone

_VERSION = 1
_TONES: dict[str, Tone] = {"failed": "bad", "warning": "warning", "ok": "good"}


class SetupDialog(QDialog):
    """Once accepted, `start()` is what to run. It remembers the last set-up, but for the file and the token."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set up the rig")
        self.files = Form(
            stimuli=("Stimuli", PathField("either", "Tables (*.csv *.gz *.tsv *.xlsx)", "A list, a folder, or ranges")),
            file=(
                "Experiment file",
                PathField("save", time.strftime("%Y-%m-%d-%H%M.isor"), "Every trial is kept here"),
            ),
        )
        self.ranges = button("Ranges…", self._edit_ranges, "Give ranges of parameters in place of a list of stimuli.")
        self.found = Label(tone="muted", wrap=True)
        self.model = Form(
            own=("Response window", Check("Set it now"), "Otherwise it follows the sounds, or the first trial."),
            start=("From", Number(0, -600_000, 600_000, "ms", step=10)),
            stop=("To", Number(100, -600_000, 600_000, "ms", step=10)),
            bin=("Bin", Number(0, 0, 600_000, "ms", blank="Automatic")),
        )
        self.server = Form(
            port=("Port for the script", Number(m.DEFAULT_PORT, 0, 65535, blank="Any free one")),
            deadline=(
                "Answer within",
                Number(0, 0, 60_000, "ms", step=50, blank=f"As before, or {1000 * m.DEFAULT_DEADLINE_S:g} ms"),
                "After this, the rig gets a marked random choice.",
            ),
            host=("Listen on", Text(m.LOOPBACK), "For a script on another computer, this computer's address."),
            token=(
                "Token",
                Text(hint=f"A secret, {SHORTEST_TOKEN} characters or more"),
                "The script must send it with every request.",
            ),
        )
        self.source = SourceForm()
        self.problem, self.job_bar = Label(tone="bad", wrap=True), JobBar()
        self.check_button = button(
            "Check the rig", self._check_rig, "Try the chain with a few trials. Nothing is kept."
        )
        self.findings = {state: Label(tone=tone, wrap=True) for state, tone in _TONES.items()}
        for label in self.findings.values():
            label.hide()
        self.start_button = button("Start", self.accept, primary=True)
        self.start_button.setDefault(True)
        self._stimuli: Stimuli | Space | None = None
        self._checked: Path | None = None
        self._resumed: Path | None = None
        self._stored_source: str | None = None
        """What the fields said once they showed that file's source. While they still do, the file's own text holds."""
        self._lay_out()
        self._recall()
        for form in (self.files, self.model, self.server, self.source):
            form.changed.connect(self._follow)
        self._follow()

    def start(self) -> m.StartRig:
        """What the fields ask for. Bad input raises `InputError`."""
        from ....acquisition.journal import is_journal

        stimuli, file, source = self.files["stimuli"], self.files["file"], self.source.source()
        if not file:
            raise InputError("Choose the experiment file, in which every trial will be kept.")
        if not self._resuming():
            if not stimuli:
                raise InputError("Choose the stimuli, or an experiment file to resume.")
        elif not is_journal(file):
            raise InputError(f"{file} exists and is not an experiment file. Choose another name.")
        if stimuli and not stimuli.exists():
            raise InputError(f"{stimuli} does not exist. Choose a stimulus table, or a folder of sounds or images.")
        spec = check_spec(source)
        if isinstance(spec, TtlSpec) and spec.codes and self._stimuli and not self._resuming():
            if isinstance(self._stimuli, Space):
                raise InputError("Ranges keep making new stimuli, so codes cannot name them. Use only a trigger line.")
            code_book(self._stimuli.ids, spec.by, spec.codes)
        host, port, deadline_ms = self.server["host"], self.server["port"] or 0, self.server["deadline"]
        token = self.server["token"] or None if host != m.LOOPBACK else None
        check_address(host, port, token)
        changed = None if source == self._stored_source else source
        return m.StartRig(
            stimuli, file, port, host, token, changed, None, deadline_ms and deadline_ms / 1000, self._settings()
        )

    def accept(self) -> None:
        try:
            self.start()
        except InputError as error:
            self.problem.say(str(error))
        else:
            self._remember()
            super().accept()

    def done(self, a0: int) -> None:
        self.job_bar.cancel()
        super().done(a0)

    def _settings(self) -> dict[str, Any]:
        if self._resuming():
            return {}
        start_ms, stop_ms, bin_ms = (self.model[name] for name in ("start", "stop", "bin"))
        if self.model["own"] and stop_ms - start_ms < (bin_ms or 1):
            raise InputError("The response window must end after it starts, and hold at least one bin.")
        window = {"window": (start_ms / 1000, stop_ms / 1000)} if self.model["own"] else {}
        return window | ({"bin_width": bin_ms / 1000} if bin_ms else {})

    def _resuming(self) -> bool:
        with suppress(OSError):
            return bool(self.files["file"] and self.files["file"].exists())
        return False

    def _lay_out(self) -> None:
        grid = QGridLayout(self)
        grid.setSpacing(10)
        top = row(self.files, column(self.ranges, None))
        self.files.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        grid.addWidget(column(top, self.found), 0, 0, 1, 2)
        grid.addWidget(column(Label("Spikes", "heading"), self.source, None), 1, 0)
        grid.addWidget(
            column(Label("Script", "heading"), self.server, Label("Model", "heading"), self.model, None), 1, 1
        )
        resume = button("Resume a file…", self._choose_old, "Carry on with an earlier experiment.")
        buttons = row(resume, self.check_button, None, button("Cancel", self.reject), self.start_button)
        grid.addWidget(column(*self.findings.values(), self.problem, self.job_bar, buttons), 2, 0, 1, 2)
        grid.setRowStretch(1, 1)
        for side in (0, 1):
            grid.setColumnStretch(side, 1)
        self.resize(780, 420)

    def _check_rig(self) -> None:
        try:
            start = replace(self.start(), source=self.source.source())
        except InputError as error:
            self.problem.say(str(error))
            return
        self._show_findings([])
        job = self.job_bar.follow(run_job("Checking the rig", _rig_findings, start, done=self._show_findings))
        for widget in (self.check_button, self.start_button):  # the check holds the script's port
            widget.setEnabled(False)
            job.ended.connect(partial(widget.setEnabled, True))
        job.ended.connect(self.start_button.setFocus)  # it has passed to Cancel, which Enter would press

    def _show_findings(self, findings: list[Finding]) -> None:
        for state, label in self.findings.items():
            lines = [f"{finding.part}, {state}: {finding.text}" for finding in findings if finding.state == state]
            label.say("\n".join(lines).replace("`", ""), _TONES[state])
            label.setVisible(bool(lines))

    def _choose_old(self) -> None:
        if file := ask_open(self, "Resume an experiment", "Experiments (*.isor);;All files (*)"):
            self.files.put(stimuli=None, file=file)
            self._follow()

    def _edit_ranges(self) -> None:
        space = self._stimuli if isinstance(self._stimuli, Space) else None
        editor = SpaceEditor(self, space, self.files["stimuli"] if space else None)
        if editor.exec():
            self.files.put(stimuli=editor.file)
            self._checked = None
            self._follow()
        editor.deleteLater()

    def _follow(self) -> None:
        self.problem.say("")
        self.start_button.setText("Resume" if self._resuming() else "Start")
        self.model.setEnabled(not self._resuming())
        self.model.reveal(start=self.model["own"], stop=self.model["own"])
        self.server.reveal(token=self.server["host"] != m.LOOPBACK)
        if (file := self.files["file"]) != self._resumed:
            self._resumed, self._stored_source = file, None
            with suppress(InputError):
                if file and self._resuming() and (text := _source_of(file)):
                    self.source.show_source(text)
                    self._stored_source = self.source.source()
        if (path := self.files["stimuli"]) != self._checked:
            self._checked, self._stimuli = path, None
            self.job_bar.cancel()
            self.found.say("")
            if path:
                self.job_bar.follow(run_job("Checking the stimuli", _checked, path, done=self._show_check))

    def _show_check(self, outcome: tuple[Stimuli | Space, str, bool]) -> None:
        self._stimuli, text, faulty = outcome
        self.found.say(text + " The Stimulus check panel lists them." * faulty, "warning" if faulty else "good")

    def _forms(self) -> dict[str, Form]:
        return {"model": self.model, "server": self.server, "source": self.source}

    def _remember(self) -> None:
        saved: dict[str, Any] = {name: form.values() for name, form in self._forms().items()}
        del saved["server"]["token"]
        stimuli = self.files["stimuli"] and str(self.files["stimuli"].absolute())
        with suppress(InputError), atomic(home() / "rig.json") as draft:
            draft.write_text(json.dumps({"version": _VERSION, "stimuli": stimuli, **saved}), encoding="utf-8")

    def _recall(self) -> None:
        with suppress(OSError, ValueError, TypeError, LookupError):
            saved = json.loads((home() / "rig.json").read_text(encoding="utf-8"))
            for name, form in self._forms().items():
                for key in form.fields.keys() & saved[name]:
                    form.fields[key].put(saved[name][key])
            if saved["source"].get("lead") == 0:  # as release 0.1.0 kept it
                self.source.put(timing="end")
            self.files.put(stimuli=saved["stimuli"])


def _rig_findings(start: m.StartRig, progress: Progress) -> list[Finding]:
    from ...live.rig_check import check_rig

    return check_rig(start, progress=progress)


def _source_of(file: Path) -> str | None:
    from ....acquisition.journal import JournalReader

    with JournalReader(file) as reader:
        return reader.state("source")


def _checked(path: Path, progress: Progress) -> tuple[Stimuli | Space, str, bool]:
    from ....analysis.stimulus_check import check_stimuli, summarise

    if isinstance(stimuli := load_stimuli_or_space(path), Space):
        varied = some([parameter.name for parameter in stimuli.parameters if not parameter.fixed], 8)
        made = (
            f"isoresponse renders each {renderer.name}" if (renderer := renderer_of(stimuli)) else "The rig makes them"
        )
        return stimuli, f"Ranges of {varied}. {made}.", False
    findings = check_stimuli(stimuli, progress)
    return stimuli, summarise(findings, stimuli), bool(findings)
