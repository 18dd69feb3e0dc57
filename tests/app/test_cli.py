import os
import subprocess
import sys

import pytest

from isoresponse.app.cli import COMMANDS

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
