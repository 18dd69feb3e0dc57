import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from isoresponse.app.cli import COMMANDS, with_patterns_expanded

PROBE = """
import sys
from isoresponse.app.cli import main
try:
    main(sys.argv[1:])
except SystemExit as stop:
    print(stop.code, *sorted({"PyQt6", "sklearn", "numba", "matplotlib"} & sys.modules.keys()))
"""


def test_help_lists_every_command(cli):
    status, output, _ = cli("--help")
    assert status == 0
    assert all(name in output for name in [*COMMANDS, "reconstruct", "strf", "localize", "prosody"])


@pytest.mark.parametrize("command", ["", *COMMANDS, "localize evaluate"])
def test_help_shows_no_flag_as_taking_a_value(cli, command):
    status, output, _ = cli(*command.split(), "-h")
    assert status == 0 and "--help" in output and "bool" not in output


@pytest.mark.parametrize("arguments", [["--help"], ["inspect", "."], ["analyze", "--help"], ["serve", "--help"]])
def test_light_commands_load_nothing_heavy(tmp_path, arguments):
    (tmp_path / "stimuli.csv").write_text("stimulus\na\n")
    (tmp_path / "responses.csv").write_text("unit,stimulus,trial,value\nu,a,1,2\n")
    done = subprocess.run([sys.executable, "-c", PROBE, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0"


def test_bad_input_exits_with_status_2_and_one_message(cli, tmp_path):
    status, output, errors = cli("inspect", tmp_path / "nothing")
    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert "nothing" in errors


def test_output_in_a_code_page_that_lacks_a_units_letters_is_escaped(tmp_path):
    (tmp_path / "stimuli.csv").write_text("stimulus\na\n")
    (tmp_path / "responses.csv").write_text("unit,stimulus,trial,value\nβ,a,1,2\n", "utf-8")
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", PROBE, "inspect", tmp_path], capture_output=True, env=windows)
    assert rb"\u03b2" in done.stdout and not done.stderr


def test_patterns_are_expanded_as_a_shell_would_but_for_codes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("[1]b", "[1]a", "1c"):
        (tmp_path / name).touch()
    given = ["analyze", "[1]*", "none*", "--compare", "1?", "--codes", "1*"]
    assert with_patterns_expanded(given) == ["analyze", "[1]a", "[1]b", "none*", "--compare", "1c", "--codes", "1*"]


def test_it_tells_its_version(cli):
    assert cli("--version") == (0, f"isoresponse {version('isoresponse')}\n", "")


def test_a_mistyped_command_is_named(cli):
    status, _, errors = cli("anlyze", "day1")
    assert status == 2 and "isoresponse analyze" in errors
