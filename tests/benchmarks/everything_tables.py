"""The tables of docs/benchmarks/scale.md: which step of which case of `everything.py` fills each row."""

from typing import NamedTuple

from everything_inputs import LAB, RECORDINGS
from everything_steps import CASES

PEAK = "peak"
"""In place of a step: the most memory that the case's processes held."""


class Row(NamedTuple):
    label: str
    case: str
    step: str
    without: tuple[str, ...] = ()
    """Sizes that are left empty, to keep the whole run short."""


class Table(NamedTuple):
    title: str
    sizes: tuple[str, ...]
    rows: list[Row]
    scale: float = 1.0


_HEADINGS = {"tenfold": "Ten times", "hour": "1 hour"}
_GOALS = ("map", "drive", "boundary", "iso")
TABLES = [
    Table(
        "Seconds",
        RECORDINGS,
        [
            Row("Python: load tables", "python/files", "load tables"),
            Row("Python: load an experiment file", "python/files", "load an experiment file"),
            Row("Python: export it as NWB", "python/files", "export an experiment file as NWB"),
            Row("Python: describe the stimuli and add all trials", "python/model", "add all trials"),
            Row("Python: one more cell's snapshot", "python/model", "next snapshot"),
            Row("Python: make 20 stimuli for `drive`", "python/model", "make 20 stimuli for drive"),
            Row("`analyze` every cell", "command/analyze", "every cell", ("units",)),
            Row("`compare` all methods on one cell", "command/compare", "all methods on one cell"),
            Row("`serve`: start", "rig/new", "start listening"),
            Row("`serve`: resume", "rig/resume", "start listening", ("units",)),
            Row("Window: open, until a cell is drawn", "window/recording", "open, until a cell is drawn"),
            Row("Window: then score every cell", "window/recording", "score every cell"),
        ],
    ),
    Table(
        "Peak MB",
        RECORDINGS,
        [
            Row("`analyze`", "command/analyze", PEAK, ("units",)),
            Row("`serve`, with the rig's script", "rig/new", PEAK),
            Row("The window, with its loop and workers", "window/recording", PEAK),
        ],
    ),
    Table(
        "Milliseconds",
        tuple(size for size in RECORDINGS if size != "trials"),
        [
            Row("The first trial", "rig/new", "trial and next: the first"),
            *(Row(f"Median for `{goal}`", "rig/new", f"trial and next: median for {goal}") for goal in _GOALS),
            Row("Longest", "rig/new", "trial and next: longest"),
        ],
        1000,
    ),
    Table(
        "Seconds",
        tuple(LAB),
        [
            Row("Python: open a MATLAB file", "python/tuning", "open a MATLAB file"),
            Row("Python: open two probes' SpikeGLX run", "python/probes", "open two probes"),
            Row("Python: score every cell", "python/tuning", "score every cell"),
            Row("Python: then every cell's sentence and curves", "python/tuning", "describe every cell"),
            Row("Python: the effects of conditions", "python/tuning", "effects of conditions"),
            Row("Python: compare groups of cells", "python/tuning", "compare groups"),
            Row("Python: propose an iso-response test", "python/tuning", "propose a test"),
            Row("Python: 100 trials of that test", "python/tuning", "100 trials of a test"),
            Row("Python: 20 more trials in a space, for `map`", "python/space", "20 trials for map"),
            Row("Python: the same for `boundary`", "python/space", "20 trials for boundary"),
            Row("Python: score every cell in a space", "python/space", "score every cell"),
            Row("`inspect` a MATLAB file", "command/lab", "inspect a MATLAB file"),
            Row("`analyze`, with conditions, groups and a test", "command/lab", "analyze"),
            Row("Window: open, until a cell is drawn", "window/lab", "open, until a cell is drawn"),
            Row("Window: then fill the overview", "window/lab", "fill the overview"),
            Row("Window: propose a test", "window/lab", "propose a test"),
        ],
    ),
    Table(
        "Milliseconds, median",
        tuple(LAB),
        [
            Row("In a space", "rig/space", "trial and next: median"),
            Row("During a test", "rig/test", "trial and next: median"),
            Row("While sounds are made", "rig/making", "trial and next: median"),
        ],
        1000,
    ),
    Table(
        "Seconds",
        ("small", "hour"),
        [
            Row("`prosody`", "command/prosody", "measure"),
            Row("`reconstruct`, with a saved codebook", "command/reconstruct", "restore"),
            Row("`strf`, 50 filters; it samples long input", "command/strf", "learn 50 filters"),
            Row("`localize apply`", "command/localize", "apply"),
        ],
    ),
]


def needed():
    """The cases and sizes that fill the tables."""
    rows = [(row, size) for table in TABLES for row in table.rows for size in table.sizes]
    return {(row.case, size) for row, size in rows if size in CASES[row.case].sizes and size not in row.without}


def markdown(figures):
    """The tables, from a number for each case, size and step."""
    lines = []
    for table in TABLES:
        headings = [_HEADINGS.get(size, size.capitalize()) for size in table.sizes]
        lines += ["", f"| {' | '.join([table.title, *headings])} |", "|---" * (len(headings) + 1) + "|"]
        for row in table.rows:
            values = [figures.get((row.case, size, row.step)) for size in table.sizes]
            texts = ["" if value is None else f" {_rounded(value * table.scale)}" for value in values]
            lines.append(f"| {' |'.join([row.label, *texts])} |")
    return "\n".join(lines)


def _rounded(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
