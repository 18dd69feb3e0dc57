"""The example scripts against a real loop. Stand-ins take the place of PsychoPy and Psychtoolbox, and draw nothing."""

import runpy
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from isoresponse.analysis import Budget
from isoresponse.assets.clients import isoresponse_rig

CLIENTS = Path(isoresponse_rig.__file__).parent
PSYCHTOOLBOX = {
    "PsychDefaultSetup": "",
    "PsychImaging": "out = {10};",
    "CreateProceduralSineGrating": "out = {11};",
    "KbCheck": "out = {false};",
    "WaitSecs": "",
    "sca": "",
    "Screen": """out = {0.1};
        if strcmp(in{1}, 'DrawTexture'), printf('drawn %.9g %.9g %.9g\\n', -in{6}, 20 * in{12}(2), in{12}(3)); end""",
}


@pytest.fixture
def served(serving):
    """Yields the port and a list for each frame's values. Afterwards, they must be those of the announced stimuli."""

    @contextmanager
    def serve():
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            source, drawn = f"spikeglx://127.0.0.1:{silent.getsockname()[1]}", []
            settings = {"window": (0, 0.1), "blank_share": 0.4}
            with serving(stimuli=CLIENTS / "gratings.csv", source=source, budget=Budget(8), settings=settings) as rig:
                yield rig.loop.server.address[1], drawn
                stimuli, played = rig.loop.run.stimuli, [play.stimulus for play in rig.loop.run.pending.values()]
                rig.loop.run.pending.clear()
        points = [stimuli.point(stimuli.index(stimulus)) for stimulus in played]
        expected = [
            [point[name] for name in ("direction_deg", "cycles_per_deg", "contrast")] for point in points if point
        ]
        assert len(played) == 8
        assert np.array(drawn) == pytest.approx(np.repeat(expected, 5, 0))

    return serve


def test_the_psychopy_script_draws_what_it_announces(served, monkeypatch):
    grating, psychopy = SimpleNamespace(), Mock()
    psychopy.visual.GratingStim.return_value, psychopy.event.getKeys.return_value = grating, []
    psychopy.visual.Window.return_value = Mock(monitorFramePeriod=0.1, flip=count(0, 0.1).__next__)
    monkeypatch.setitem(sys.modules, "psychopy", psychopy)
    monkeypatch.setitem(sys.modules, "isoresponse_rig", isoresponse_rig)
    with served() as (port, drawn):
        grating.draw = lambda: drawn.append([-grating.ori, grating.sf, grating.contrast])
        monkeypatch.setattr(sys, "argv", ["script", "127.0.0.1", str(port)])
        runpy.run_path(str(CLIENTS / "gratings_psychopy.py"))


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave with its instrument-control package")
def test_the_psychtoolbox_script_draws_what_it_announces(served, tmp_path):
    for name, body in PSYCHTOOLBOX.items():
        code = f"function varargout = {name}(varargin)\nin = varargin; out = {{}};\n"
        code += f"{body}\nvarargout = out(1:nargout);\nend\n"
        (tmp_path / f"{name}.m").write_text(code)
    with served() as (port, drawn):
        code = f"rig = IsoresponseRig('127.0.0.1', {port}); rig.sites(struct('u1', struct('y_um', 20))); rig.close();"
        code += f"gratings_psychtoolbox('127.0.0.1', {port})"
        arguments = ["octave", "--no-gui", "--norc", "--quiet", "--path", str(CLIENTS), "--eval", code]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert "The run has finished" in done.stdout, done.stderr
        drawn += [[*map(float, line.split()[1:])] for line in done.stdout.splitlines() if line.startswith("drawn")]
