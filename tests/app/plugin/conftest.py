import importlib
import sys

import pytest

MANIFEST = """interface = 1
title = "Lab <b>tool</b>"
help = "Does things."
panel = "panel:LabPanel"
[commands.lab]
run = "panel:run"
help = "Runs."
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An empty folder of installed packages, whose modules are forgotten after the test."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    yield folder
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture
def install(site):
    """Install a plugin with this panel module, and return it as listed."""
    from isoresponse.app.plugin import find_plugins

    def make(panel="", manifest=MANIFEST, package="lab", name=None, edit=("", "")):
        files = {
            f"{package}/__init__.py": "",
            f"{package}/panel.py": panel,
            f"{package}/plugin.toml": manifest and manifest.replace(*edit),
            f"{package}-1.dist-info/METADATA": f"Name: {package}\nVersion: 1\n",
            f"{package}-1.dist-info/entry_points.txt": f"[isoresponse.plugins]\n{name or package} = {package}\n",
        }
        for path, text in files.items():
            (site / path).parent.mkdir(exist_ok=True)
            if text is not None:
                (site / path).write_text(text)
        importlib.invalidate_caches()
        return next(plugin for plugin in find_plugins() if plugin.id == (name or package))

    return make
