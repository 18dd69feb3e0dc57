"""The tables of docs/benchmarks/scale.md: which step of which case of `everything.py` fills each row."""

from typing import NamedTuple

from everything_inputs import LAB, PROBE_TRIALS, RECORDINGS, SHAPES, SPACE_TRIALS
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
    about: str
    """The paragraph before it."""
    title: str
    sizes: tuple[str, ...]
    rows: list[Row]
    scale: float = 1.0


_HEADINGS = {"tenfold": "Ten times", "hour": "1 hour"}
_GOALS = ("map", "drive", "boundary", "iso")
_DIMENSIONS = ("units", "stimuli", "trials")


def _column(shapes, name):
    return [getattr(shape, name) for shape in shapes.values()]


def _table(title, sizes, rows):
    lines = [[title, *(_HEADINGS.get(size, size.capitalize()) for size in sizes)]]
    lines += [[label, *map(_rounded, values)] for label, values in rows.items()]
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def _rounded(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 10 or isinstance(value, int) else f"{value:.{1 if value >= 1 else 2}f}"


TABLES = [
    Table(
        "## Sounds and images\n\nEach large input stresses one dimension. The stimuli are sounds of 100 ms, but under "
        "Pixels they are images of 1,000 pixels a side.\n\n"
        + _table("Input", RECORDINGS, {name.capitalize(): _column(SHAPES, name) for name in _DIMENSIONS}),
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
            Row("Window: then a first verdict for every cell", "window/recording", "score every cell"),
        ],
    ),
    Table(
        "Memory is the peak over all of a case's processes, with the pages that they share counted once.",
        "Peak MB",
        RECORDINGS,
        [
            Row("`analyze`", "command/analyze", PEAK, ("units",)),
            Row("`serve`, with the rig's script", "rig/new", PEAK),
            Row("The window, with its loop and workers", "window/recording", PEAK),
        ],
    ),
    Table(
        "At the rig, these are one `trial` and one `next`, over the first 120 trials of a run, with each goal in turn.",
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
        "## Parameters, spaces and probes\n\nThe tones have a frequency and a level. A laser is on in 30% of their "
        "trials, and the units lie in two areas. The space has four parameters and 12 cells. Each probe has 100 "
        "units.\n\n"
        + _table(
            "Input",
            tuple(LAB),
            {f"Tones: {name}": _column(LAB, name) for name in _DIMENSIONS}
            | {"Space: trials": SPACE_TRIALS.values(), "Probes: trials": PROBE_TRIALS.values()},
        ),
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
            Row("Python: score two cells in a space", "python/space", "score two cells"),
            Row("`inspect` a MATLAB file", "command/lab", "inspect a MATLAB file"),
            Row("`analyze`, with conditions, groups and a test", "command/lab", "analyze"),
            Row("Window: open, until a cell is drawn", "window/lab", "open, until a cell is drawn"),
            Row("Window: then fill the overview", "window/lab", "fill the overview"),
            Row("Window: propose a test", "window/lab", "propose a test"),
        ],
    ),
    Table(
        "At the rig, these are one `trial` and one `next`, over trials 101 to 150 of a run with 4, 48 and 480 units.",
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
        "## Audio\n\nThese are commands, on synthesised speech at 16 kHz. The small input is 20 s long.",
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
    parts = []
    for table in TABLES:
        found = {row.label: [figures.get((row.case, size, row.step)) for size in table.sizes] for row in table.rows}
        scaled = {label: [value and value * table.scale for value in values] for label, values in found.items()}
        parts += [table.about, _table(table.title, table.sizes, scaled)]
    return "\n\n".join(parts)
