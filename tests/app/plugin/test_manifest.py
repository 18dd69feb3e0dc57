import subprocess
import sys

import pytest

from isoresponse.app.plugin import PluginError, find_plugins, load_command, plugin_commands


def test_a_plugin_is_listed_without_being_imported(install):
    plugin = install("raise RuntimeError('imported')")
    assert (plugin.title, plugin.panel, plugin.problem) == ("Lab <b>tool</b>", "lab.panel:LabPanel", "")
    assert plugin_commands()["lab"] == ("lab.panel:run", "Runs.")
    assert "lab" not in sys.modules


def test_listing_the_built_in_plugins_loads_none_of_them_nor_anything_heavy():
    code = "import sys, isoresponse.app.plugin as p; print([one.problem for one in p.find_plugins()], *sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.startswith("['', '', '', ''")
    assert not [word for word in ("isoresponse.plugins.", "PyQt6", "scipy") if word in output]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"manifest": None}, "plugin.toml"),
        ({"manifest": "interface = "}, "TOML"),
        ({"edit": ("interface = 1", "interface = 2")}, "interface 2"),
        ({"edit": ('panel = "panel:LabPanel"', "")}, "'panel'"),
        ({"edit": ("[commands.lab]", "[commands]")}, "cannot be used"),
    ],
)
def test_a_bad_manifest_is_reported_and_other_plugins_go_on(install, capsys, change, cause):
    assert cause in install(**change).problem
    commands = plugin_commands()
    assert "strf" in commands and "lab" not in commands
    assert "'lab'" in capsys.readouterr().err


def test_a_clash_of_ids_or_commands_is_reported(install, capsys):
    install(edit=("commands.lab", "commands.strf"))
    install(package="lab_two", name="prosody")
    assert plugin_commands()["strf"][0].startswith("isoresponse.plugins.coherence")
    assert "repeats the command 'strf'" in capsys.readouterr().err
    assert sum("same id" in plugin.problem for plugin in find_plugins()) == 1


@pytest.mark.parametrize("code", ["import absent_package", "def run(:", "raise SystemExit(0)", ""])
def test_a_command_that_cannot_be_imported_names_its_plugin(install, code):
    install(code)
    with pytest.raises(PluginError, match="The plugin 'lab' cannot be used"):
        load_command("lab")


def test_a_damaged_manifest_gives_a_problem_or_a_whole_plugin(install, site, rng):
    install()
    path, refused = site / "lab" / "plugin.toml", 0
    whole = path.read_bytes().replace(b"\n", b" \n ").split(b" ")
    wrong = b"", b"true", b"1.0", b"[]", b"{}", b'""', b'":"', b"\xff", b"[" * 2000, b"[[commands]]", b"commands"
    for _ in range(40):
        words = whole.copy()
        words[rng.integers(len(words))] = wrong[rng.integers(len(wrong))]
        path.write_bytes(b" ".join(words))
        listed = {plugin.id: plugin for plugin in find_plugins()}
        lab = listed.pop("lab")
        assert not any(plugin.problem for plugin in listed.values())
        assert (not lab.commands) if lab.problem else lab.panel.startswith("lab") and isinstance(lab.title, str)
        refused += bool(lab.problem)
    assert 20 < refused < 40
