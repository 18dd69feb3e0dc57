"""The cases of `everything.py` on stimuli with parameters: tuning, conditions, groups, tests, spaces and probes."""

import shutil
import time
from pathlib import Path

from everything_cases import command
from everything_inputs import LAB, TRIGGERS, WINDOW
from everything_rig import serving
from everything_steps import case, extra, record, step, timed
from everything_window import driving

SIZES = tuple(LAB)
RIG_TRIALS = 150


@case("python/tuning", "lab", *SIZES)
def tuning(inputs):
    import pandas  # noqa: F401 (so that the first step does not pay for it)

    from isoresponse.acquisition import load
    from isoresponse.analysis import Experiment, assess, cell_tunings, condition_effects, curves_at
    from isoresponse.app.report.sections.findings import Findings

    timed("open a MATLAB file", load, inputs.matlab_file, stimulus="freq+level")
    experiment = Experiment.of(load(inputs.lab), window=WINDOW)
    scores = timed("score every cell", assess, experiment)
    tunings = timed("describe every cell", cell_tunings, experiment, scores=scores)
    timed("slice curves", curves_at, experiment, "u0", {"level_db": 50})
    timed("effects of conditions", condition_effects, experiment)
    timed("compare groups", lambda: Findings(experiment, scores, tunings).groupings)
    plan = timed("propose a test", experiment.propose_test, "u0")
    timed("test on held-back repeats", experiment.start_test, "u0", held_back=True)
    experiment.start_plan(plan)
    like = {trial.stimulus: trial for trial in experiment.trials if trial.conditions["laser"] == "off"}
    with step("100 trials of a test"):
        for _ in range(100):
            experiment.add(like[experiment.suggest("iso", "u0").stimulus])


@case("python/space", "space", *SIZES)
def space(inputs):
    from isoresponse.acquisition import load
    from isoresponse.acquisition.simulated.space_rig import SpaceRig
    from isoresponse.analysis import Experiment, assess

    experiment = timed("open and add all trials", lambda: Experiment.of(load(inputs.space_file)))
    rig = SpaceRig.of(experiment.stimuli.space)
    for goal in ("map", "drive", "boundary"):
        with step(f"20 trials for {goal}"):
            for _ in range(20):
                suggestion = experiment.suggest(goal)
                rig.learn(suggestion.stimulus, suggestion.parameters)
                experiment.add(rig.trial(suggestion.stimulus, (-0.1, 0.3)))
    timed("a contour", experiment.contour, rig.units[0])
    timed("a snapshot", experiment.snapshot, rig.units[1], quick=True)
    timed("score two cells", assess, experiment, rig.units[:2])


@case("python/ready-made", "", "usual")
def ready_made(inputs):
    from isoresponse.acquisition.ready_made import BUILT_IN
    from isoresponse.analysis import Experiment

    for name, made in BUILT_IN.items():
        suggestions = Experiment(made.space, ["u0"]).suggest_batch(20)
        with step(f"render 20 of {name}"):
            for suggestion in suggestions:
                made.file(Path(name), made.space, suggestion.stimulus, suggestion.parameters)


@case("python/probes", "probes", *SIZES)
def probes(inputs):
    import pandas  # noqa: F401

    from isoresponse.acquisition import load

    timed("open two probes", load, inputs.probes, **TRIGGERS)


@case("command/lab", "lab", *SIZES)
def lab_commands(inputs):
    command("inspect a MATLAB file", "inspect", inputs.matlab_file, "--stimulus", "freq+level")
    command("analyze", "analyze", inputs.lab, "--out", "report", "--window", *WINDOW, "--test", "u0")
    if extra():
        days = [shutil.copytree(inputs.lab, f"day{number}") for number in range(2)]
        command("analyze two days, and compare them", "analyze", *days, "--out", "days", "--window", *WINDOW)


@case("command/space", "space", *SIZES)
def space_commands(inputs):
    command("write a ready-made one", "space", "tone", "tones.csv")
    command("analyze", "analyze", inputs.space_file, "--out", "report")


@case("command/probes", "probes", *SIZES)
def probe_commands(inputs):
    options = [word for name, value in TRIGGERS.items() for word in (f"--{name}", value)]
    command("inspect two probes", "inspect", inputs.probes, *options)


def _rig_case(run):
    def play(inputs):
        """A new run with 4, 48 or 480 units, whose script sends trials as fast as they are answered."""
        import numpy as np
        from live import Cells, Script, connected

        script = Script(Cells(".", 200, {"small": 4, "usual": 48, "tenfold": 480}[inputs.size], run))
        making = ["--goal", "drive", "--make", 20] * (run == "new")
        with serving(connected, script.cells.table, "--window", *WINDOW, *making, lean=run != "new") as ask:
            script.trials(ask, RIG_TRIALS)
        record("trial and next: median", np.median(script.delays_ms[-50:]) / 1000, note=f"{script.late} late")
        record("trial and next: longest", max(script.delays_ms) / 1000)

    return play


for _run, _name in (("space", "rig/space"), ("test", "rig/test"), ("new", "rig/making")):
    case(_name, "", *SIZES)(_rig_case(_run))


@case("rig/ready-made", "", "usual")
def rendering(inputs):
    import numpy as np
    from live import NEXT, connected, encode

    rng, delays_s = np.random.default_rng(0), []
    command("write the space", "space", "gabor", "gabors.csv")
    with serving(connected, "gabors.csv") as ask:
        for number in range(RIG_TRIALS // 2):
            start = time.perf_counter()
            stimulus = ask(NEXT)["stimulus"]
            ask(encode(op="trial", id=number, stimulus=stimulus, values={"u0": int(rng.poisson(3))}))
            delays_s.append(time.perf_counter() - start)
    record("trial and next: median", np.median(delays_s))


@case("window/lab", "lab", *SIZES)
def lab_window(inputs):
    from isoresponse.app.live import messages as m

    with driving() as driver:
        session, units = driver.session, LAB[inputs.size].units
        with driver.doing("open, until a cell is drawn"):
            driver.window.experiments.start(m.StartOpened(inputs.lab, settings={"window": WINDOW}))
            driver.until(lambda: session.get(m.Shown))
        with driver.doing("fill the overview"):
            driver.until(lambda: (tunings := session.get(m.Tunings)) and len(tunings.cells) == units)
        panel = driver.panel("iso-test")
        with driver.doing("propose a test"):
            panel.propose.click()
            driver.until(lambda: panel.proposal)
        for name in ("tuning", "pinned", "probe") * extra():
            driver.panel(name)


@case("window/space", "space", *SIZES)
def space_window(inputs):
    from isoresponse.app.live import messages as m

    with driving() as driver:
        with driver.doing("open, until a cell is drawn"):
            driver.window.experiments.start(m.StartOpened(Path(shutil.copy(inputs.space_file, "run.isor")).resolve()))
            driver.until(lambda: driver.session.get(m.Shown))
        driver.panel("response-map")
        with driver.doing("work out the response map"):
            driver.finish_jobs()


@case("window/matlab", "lab", *SIZES)
def matlab_dialog(inputs):
    _read_into_the_dialog(inputs.matlab_file)


@case("window/probes", "probes", *SIZES)
def probe_dialog(inputs):
    _read_into_the_dialog(inputs.probes)


def _read_into_the_dialog(path):
    from isoresponse.app.window.importing import ImportDialog

    with driving() as driver, driver.doing("read into the dialog"):
        dialog = ImportDialog(path, driver.window)
        dialog.show()
        driver.finish_jobs()
