"""Drifting gratings in PsychoPy, chosen by isoresponse, with spikes from a source such as SpikeGLX.

    isoresponse serve gratings.csv --file day1.isor --window 0.03 0.5 --source "spikeglx?bit=1" --trials 600
    python gratings_psychopy.py [HOST PORT]

A patch in the corner is white while a grating is shown. Wire a photodiode on it to the trigger line.
Escape ends the run.
"""

import sys

from isoresponse_rig import Rig  # pyright: ignore[reportMissingImports]
from psychopy import core, event, visual  # pyright: ignore[reportMissingImports]

MONITOR = "testMonitor"  # calibrate it in PsychoPy's Monitor Center, or the degrees are wrong
DURATION_S, GAP_S, DRIFT_HZ = 0.5, 0.4, 2.0

host, port = (sys.argv[1], int(sys.argv[2])) if len(sys.argv) > 2 else ("127.0.0.1", 5890)
window = visual.Window(fullscr=True, monitor=MONITOR, units="deg", color=0)
grating = visual.GratingStim(window, tex="sin", mask="raisedCos", size=40)
patch = visual.Rect(window, width=0.2, height=0.2, pos=(-0.9, -0.9), units="norm", fillColor="black", lineColor=None)
frame_s = window.monitorFramePeriod


def flip(lit: bool) -> float:
    patch.fillColor = "white" if lit else "black"
    patch.draw()
    return window.flip()


try:
    with Rig(host, port, timing="start") as rig:
        rig.note(f"Gratings for {DURATION_S} s at {DRIFT_HZ} Hz, with frames of {frame_s * 1000:.2f} ms.")
        ended_s = flip(False)
        while not event.getKeys(["escape"]):
            stimulus = rig.next()
            values = rig.parameters  # None for a blank, which still gets its pulse
            if values:
                grating.ori = -values["direction_deg"]  # PsychoPy turns clockwise
                grating.sf, grating.contrast = values["cycles_per_deg"], values["contrast"]
            while flip(False) < ended_s + GAP_S:
                pass
            rig.played(stimulus)  # before the first frame, so that waiting for the reply drops none
            for frame in range(round(DURATION_S / frame_s)):
                if values:
                    grating.phase = DRIFT_HZ * frame * frame_s
                    grating.draw()
                flip(True)
            ended_s = flip(False)
finally:
    window.close()
core.quit()
