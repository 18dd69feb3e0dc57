"""The fields that say where spikes come from."""

from urllib.parse import urlencode

from ....acquisition.sources import RIG, LslSpec, OpenEphysSpec, SpikeGlxSpec, check_spec
from ....acquisition.sources.spec import LINES, option_text, timing_of
from ...ui import Choice, Form, Number, Text

_KINDS = {
    RIG: "The rig's script",
    "open-ephys": "Open Ephys (ZMQ Interface)",
    "spikeglx": "SpikeGLX",
    "lsl": "Lab Streaming Layer",
}
_CODES = {None: "Its row in the table, from 1", "id": "Its id", "row": "Its row, though the ids are numbers too"}
_MOMENTS = {None: "As the script or the run shows", "start": "As the stimulus starts", "end": "Once it has ended"}
_OPTIONS = {
    "open-ephys": ("line", "codes", "node", "http"),
    "spikeglx": ("bit", "codes", "triggers", "probes", "channels", "threshold"),
}
"""The fields that are options of the same name in the source's text."""
_FIELDS = {
    RIG: (),
    "open-ephys": ("host", "port", *_OPTIONS["open-ephys"]),
    "spikeglx": ("host", "command_port", *_OPTIONS["spikeglx"]),
    "lsl": ("spikes", "markers", "edge"),
}


class SourceForm(Form):
    """Shows only the fields that the chosen source has."""

    def __init__(self) -> None:
        super().__init__(
            kind=("Spikes from", Choice(_KINDS)),
            host=("Its computer", Text(OpenEphysSpec.host), "The computer that acquires the data."),
            port=("Its data port", Number(OpenEphysSpec.port, 1, 65534), "As the ZMQ Interface shows it."),
            command_port=("Its port", Number(SpikeGlxSpec.port, 1, 65534), "That of the command server, in Options."),
            line=("Trigger line", Number(1, 0, LINES, blank="None"), "The TTL line that rises at each onset, from 1."),
            bit=("Trigger bit", Text(hint="0, or none with codes"), "The digital bit that rises at each onset."),
            codes=("Code lines", Text(hint="None, or as 2-9"), "TTL lines that carry the stimulus's number."),
            node=("From node", Text(hint="Any"), "The id of the processor whose TTL events count."),
            http=(
                "HTTP port",
                Text(hint="Not used; usually 37497"),
                "To warn if it is not recording, and send it ids.",
            ),
            triggers=("Lines on", Text(hint="nidq, or else obx0")),
            probes=("Probes", Text(hint="All, or as 0,2")),
            channels=("AP channels", Text(hint="All, or as 0-99,200-249")),
            threshold=("Threshold", Text(hint="5"), "In standard deviations of each channel's noise."),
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
        kind, by = self["kind"], self["by"] if self._coded() else None
        if kind == RIG:
            return RIG
        if kind == "lsl":
            return str(LslSpec(self["spikes"], self["markers"], self["edge"], by, timing=self["timing"]))
        given = {name: self[name] for name in _OPTIONS[kind]} | {"by": by, "timing": self["timing"]}
        options = {name: str(value).replace(" ", "") for name, value in given.items() if value}
        port = self["command_port" if kind == "spikeglx" else "port"]
        return str(check_spec(f"{kind}://{self['host']}:{port}?{urlencode(options)}"))

    def show_source(self, text: str) -> None:
        """Fill the fields from the text that an experiment file has stored."""
        spec = check_spec(text)
        if isinstance(spec, OpenEphysSpec):
            self.put(**{name: option_text(getattr(spec, name)) for name in _OPTIONS["open-ephys"][1:]})
            self.put(kind="open-ephys", host=spec.host, port=spec.port, line=spec.trigger or 0)
        elif isinstance(spec, SpikeGlxSpec):
            self.put(**{name: option_text(getattr(spec, name)) for name in _OPTIONS["spikeglx"]})
            self.put(kind="spikeglx", host=spec.host, command_port=spec.port)
        elif spec:
            self.put(kind="lsl", spikes=spec.spikes, markers=spec.markers, edge=spec.edge)
        else:
            self.put(kind=RIG)
        if spec:
            timing = timing_of(spec)
            self.put(by=spec.by, timing=timing if timing in _MOMENTS else None)
        self._arrange()

    def _coded(self) -> bool:
        return not self["edge"] if self["kind"] == "lsl" else self["kind"] != RIG and bool(self["codes"])

    def _arrange(self) -> None:
        self.reveal(**{name: name in _FIELDS[self["kind"]] for names in _FIELDS.values() for name in names})
        self.reveal(by=self._coded(), timing=self["kind"] != RIG)
