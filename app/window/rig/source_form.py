"""The fields that say where spikes come from."""

from dataclasses import replace

from ....acquisition.sources import RIG, LslSpec, OpenEphysSpec, check_spec
from ....acquisition.sources.spec import LEAD_S, LINES
from ...ui import Choice, Form, Number, Text

_KINDS = {RIG: "The rig's script", "open-ephys": "Open Ephys (ZMQ Interface)", "lsl": "Lab Streaming Layer"}
_CODES = {None: "Its row in the table, from 1", "id": "Its id", "row": "Its row, though the ids are numbers too"}
_MOMENTS = {LEAD_S: "As the stimulus starts", 0.0: "Once the stimulus has ended"}


class SourceForm(Form):
    """Shows only the fields that the chosen source has."""

    def __init__(self) -> None:
        super().__init__(
            kind=("Spikes from", Choice(_KINDS)),
            host=("Its computer", Text(OpenEphysSpec.host), "The computer that runs Open Ephys."),
            port=("Its data port", Number(OpenEphysSpec.port, 1, 65534), "As the ZMQ Interface shows it."),
            line=("Trigger line", Number(1, 0, LINES, blank="None"), "The TTL line that rises at each onset, from 1."),
            codes=("Code lines", Text(hint="None, or as 2-9"), "TTL lines that carry the stimulus's number."),
            spikes=("Spike stream", Text(hint="The only one of type Spikes")),
            markers=("Marker stream", Text(hint="The only one of type Markers")),
            edge=("Onset marker", Text(hint="The stimulus's id"), "Or one text for every onset, paired with played."),
            by=("A number is", Choice(_CODES), "Which stimulus a code stands for."),
            lead=("played is sent", Choice(_MOMENTS), "When the rig's script sends played."),
        )
        self.changed.connect(self._arrange)
        self._arrange()

    def source(self) -> str | None:
        """The text for `--source`, or None for the rig's own spikes. Bad input raises `InputError`."""
        if self["kind"] == RIG:
            return None
        if self["kind"] == "lsl":
            return str(LslSpec(self["spikes"], self["markers"], self["edge"], self["by"], self["lead"]))
        codes = self["codes"].replace(" ", "")
        options = [f"line={self['line']}"] * bool(self["line"]) + [f"codes={codes}"] * bool(codes)
        spec = check_spec(f"open-ephys://{self['host']}:{self['port']}?{'&'.join(options)}")
        return str(spec and replace(spec, by=self["by"] if codes else None, lead=self["lead"]))

    def _arrange(self) -> None:
        ephys, lsl = self["kind"] == "open-ephys", self["kind"] == "lsl"
        self.reveal(host=ephys, port=ephys, line=ephys, codes=ephys, spikes=lsl, markers=lsl, edge=lsl)
        self.reveal(by=(ephys and bool(self["codes"])) or (lsl and not self["edge"]), lead=ephys or lsl)
