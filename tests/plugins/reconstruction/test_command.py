import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import soundfile

from isoresponse.plugins.audio import write_sound
from isoresponse.plugins.reconstruction import load_codebook, score


@pytest.fixture
def files(clean, cli, tmp_path, monkeypatch, brief):
    monkeypatch.chdir(tmp_path)
    write_sound("clean.wav", clean)
    assert cli("reconstruct", "degrade", "clean.wav", "--bits", 4, "--out", "in.wav")[0] == 0


def test_restoring_from_a_folder_and_again_from_the_saved_codebook(files, cli, good):
    arguments = "--bits", 4, "--codebook", good, "--out", "a.wav", "--clean", "clean.wav", "--save", "my.codebook"
    arguments += "--figure", "difference.png"
    status, out, _ = cli("reconstruct", "in.wav", *arguments)
    assert status == 0 and Path("difference.png").stat().st_size > 10_000
    assert f"Restored: {score('clean.wav', 'a.wav')}" in out
    assert score("clean.wav", "a.wav").stoi > score("clean.wav", "in.wav").stoi
    assert cli("reconstruct", "in.wav", "--codebook", "my.codebook", "--out", "b.flac")[0] == 0
    assert soundfile.read("b.flac")[0] == pytest.approx(soundfile.read("a.wav")[0].clip(-1, 1), abs=1e-5)
    assert "STOI 1.000" in cli("reconstruct", "score", "a.wav", "b.flac")[1]


def test_building_a_codebook_ahead(files, cli, good):
    assert cli("reconstruct", "codebook", good, "--bits", 3, "--clip", 0.1, "--out", "my.codebook")[0] == 0
    assert [fit.condition.degradation.mostly_clipped for fit in load_codebook("my.codebook").fits] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.wav --out a.wav", "needs a codebook"),
        ("in.wav --out in.wav --method subtraction", "would replace"),
        ("in.wav --out clean.wav --clean clean.wav --method subtraction", "would replace"),
        ("in.wav --out a.wav --bits 9 --method subtraction", "1 to 8"),
        ("in.wav --out a.wav --method magic", "Unknown method"),
        ("in.wav --out a.wav --codebook nowhere", "does not exist"),
        ("in.wav --out a.wav --codebook . --save a.txt", "End the name"),
        ("clean.wav --out a.wav --bits 4 --method subtraction", "neither"),
        ("degrade clean.wav --out a.wav", "either --bits or --clip"),
        ("sweep clean.wav --out a", "at least 10 s"),
    ],
)
def test_bad_input_gets_one_message(files, cli, arguments, message):
    status, _, errors = cli("reconstruct", *arguments.split())
    assert status == 2
    assert message in errors


def test_the_experiments_write_tables_and_charts(files, cli, good, tmp_path):
    shared = good, "--out", "out", "--minutes", 0.1, "--minutes", 0.2, "--test", 2
    assert cli("reconstruct", "sweep", *shared, "--bits", 1, "--bits", 5, "--method", "thesis")[0] == 0
    assert cli("reconstruct", "similarity", *shared, "--others", good)[0] == 0
    assert pd.read_csv("out/sweep.csv").method.tolist() == ["degraded"] * 2 + ["thesis"] * 4
    assert pd.read_csv("out/similarity.csv").source.tolist() == ["self"] * 2 + ["diversified"] * 2
    assert len(list(tmp_path.glob("out/*.png"))) == 4


def test_the_command_loads_nothing_heavy():
    code = "import sys, isoresponse.plugins.reconstruction.command; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"PyQt6", "sklearn", "pandas", "scipy.signal"} & set(loaded)
