"""The fields that say where spikes come from."""

from dataclasses import replace

from ....acquisition.sources import RIG, LslSpec, OpenEphysSpec, check_spec
from ....acquisition.sources.spec import LINES, timing_of
from ...ui import Choice, Form, Number, Text

_KINDS = {RIG: "The rig's script", "open-ephys": "Open Ephys (ZMQ Interface)", "lsl": "Lab Streaming Layer"}
_CODES = {None: "Its row in the table, from 1", "id": "Its id", "row": "Its row, though the ids are numbers too"}
_MOMENTS = {None: "As the script or the run shows", "start": "As the stimulus starts", "end": "Once it has ended"}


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
            timing=("played is sent", Choice(_MOMENTS), "When the rig's script sends played."),
        )
        self.changed.connect(self._arrange)
        self._arrange()

    def source(self) -> str:
        """The text for `--source`. Bad input raises `InputError`."""
        if self["kind"] == RIG:
            return RIG
        if self["kind"] == "lsl":
            by = None if self["edge"] else self["by"]
            return str(LslSpec(self["spikes"], self["markers"], self["edge"], by, timing=self["timing"]))
        codes = self["codes"].replace(" ", "")
        options = [f"line={self['line']}"] * bool(self["line"]) + [f"codes={codes}"] * bool(codes)
        spec = check_spec(f"open-ephys://{self['host']}:{self['port']}?{'&'.join(options)}")
        return str(spec and replace(spec, by=self["by"] if codes else None, timing=self["timing"]))

    def show_source(self, text: str) -> None:
        """Fill the fields from the text that an experiment file has stored."""
        spec = check_spec(text)
        if isinstance(spec, OpenEphysSpec):
            codes = f"{spec.codes[0]}-{spec.codes[-1]}" if spec.codes else ""
            self.put(kind="open-ephys", host=spec.host, port=spec.port, line=spec.trigger or 0, codes=codes)
        elif spec:
            self.put(kind="lsl", spikes=spec.spikes, markers=spec.markers, edge=spec.edge)
        else:
            self.put(kind=RIG)
        if spec:
            timing = timing_of(spec)
            self.put(by=spec.by, timing=timing if timing in _MOMENTS else None)
        self._arrange()

    def _arrange(self) -> None:
        ephys, lsl = self["kind"] == "open-ephys", self["kind"] == "lsl"
        self.reveal(host=ephys, port=ephys, line=ephys, codes=ephys, spikes=lsl, markers=lsl, edge=lsl)
        self.reveal(by=(ephys and bool(self["codes"])) or (lsl and not self["edge"]), timing=ephys or lsl)
