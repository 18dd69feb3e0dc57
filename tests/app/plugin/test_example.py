"""The example in the manual, installed with pip and opened on a running experiment."""

import importlib
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

from isoresponse.app.live import messages as m
from isoresponse.app.plugin import find_plugins
from isoresponse.app.plugin.panel import load_panel, report_sections
from isoresponse.app.ui import Session

PAGE = Path(__file__).parents[3] / "docs/reference/plugins.md"
CAN_BUILD = any(int(package.version.partition(".")[0]) >= 77 for package in distributions(name="setuptools"))


@pytest.mark.skipif(not CAN_BUILD, reason="building the plugin offline needs setuptools 77, from the dev extra")
def test_the_manuals_plugin_installs_opens_and_works(site, tmp_path, qtbot, cli):
    files = dict(re.findall(r"^`([\w/]+\.\w+)` .*:\n\n```\w+\n((?s:.*?))```", PAGE.read_text("utf-8"), re.MULTILINE))
    assert len(files) == 4
    (tmp_path / "source" / "tally").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "source" / name).write_text(text, "utf-8")
    options = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, tmp_path / "source"], check=True)
    importlib.invalidate_caches()

    session, file = Session(), tmp_path / "demo.iso"
    panel = load_panel(next(plugin for plugin in find_plugins() if plugin.id == "tally"), session)
    qtbot.addWidget(panel)
    panel.show()
    assert panel.empty.text() == "Open an experiment first."
    session.open(m.StartDemo(trials=6, file=file, trials_per_s=1000))
    try:
        qtbot.waitUntil(lambda: bool(panel.stimuli and session.status and session.status.trials == 6), timeout=120_000)
        panel.count()
        qtbot.waitUntil(lambda: bool(report_sections(session)), timeout=120_000)
        assert sum(panel.plot.chart.layers[0].y) == 6
        panel.add_loudness()
        qtbot.waitUntil(lambda: "loudness" in panel.stimuli.features, timeout=120_000)
    finally:
        session.close(wait=True)

    status, output, _ = cli("tally", file)
    assert status == 0 and sum(int(line.split()[1]) for line in output.splitlines()) == 6
