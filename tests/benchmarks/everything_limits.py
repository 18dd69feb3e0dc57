"""The cases of `everything.py` that give input just past a limit that the manual states, which must be refused."""

import gzip
import struct
import zipfile
from contextlib import contextmanager
from pathlib import Path

from everything_steps import case, step


@contextmanager
def refused(name, saying):
    from isoresponse.acquisition import InputError

    with step(name) as details:
        try:
            yield
        except InputError as error:
            details.note = "refused" if saying in str(error) else f"WRONG MESSAGE: {error}"
        else:
            details.note = "ACCEPTED"
    _wrong.extend([name] * (details.note != "refused"))


_wrong = []


def limits(name, needs=""):
    """Declare a case that fails, once all its steps have run, if any was not refused for its own reason."""

    def declare(function):
        @case(f"limit/{name}", needs, "small")
        def run(inputs):
            function(inputs)
            assert not _wrong, _wrong

    return declare


def _hollow(path, size, start=b""):
    """A large file that takes no room."""
    with Path(path).open("wb") as file:
        file.write(start)
        file.truncate(size)
    return Path(path)


@limits("files")
def files(inputs):
    import numpy as np
    import pandas as pd
    from scipy.io import savemat

    from isoresponse.acquisition import load
    from isoresponse.acquisition.tables.reading import read_table

    _hollow("large.csv", 8 * 2**30 + 1)
    with refused("a table over 8 GB", "limit"):
        read_table("large.csv")
    for columns in (20_001, 2_000_000):
        Path("wide.csv").write_text(",".join(f"c{n}" for n in range(columns)) + "\n" + "1," * columns)
        with refused(f"{columns:,} columns", "limit"):
            read_table("wide.csv")
    Path("packed.csv.gz").write_bytes(gzip.compress(b"unit,time_s\n") + gzip.compress(b"1,1\n" * 2**22) * 250)
    with refused("a gzipped table that unpacks to 4 GB", "unpacks"):
        read_table("packed.csv.gz", ["unit", "time_s"], text=["unit"], numbers=["time_s"])
    with zipfile.ZipFile("book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.write(_hollow("sheet.xml", 2**29 + 1))
    with refused("a workbook that unpacks to over 512 MB", "unpacks"):
        read_table("book.xlsx")

    for name in ("many", "sparse"):
        Path(name).mkdir()
    pd.DataFrame({"unit": range(100_001), "time_s": 1.05}).to_csv("many/spikes.csv", index=False)
    Path("many/trials.csv").write_text("stimulus,onset_s\na,1\n")
    with refused("100,001 units in a table", "limit"):
        load("many")
    each = range(24_000)
    pd.DataFrame({"unit": each, "stimulus": "a", "trial": each, "value": 1}).to_csv("sparse/responses.csv", index=False)
    with refused("576 million trials × units", "limit"):
        load("sparse")
    savemat("raster.mat", {"raster": np.full((2, 2, 2), 2.0**26)})
    with refused("a raster of 537 million spikes", "limit"):
        load("raster.mat", raster_bin=0.01, axes="unit,trial,time")


@limits("model")
def model(inputs):
    import numpy as np

    from isoresponse.acquisition import Stimuli, Trial
    from isoresponse.analysis import Experiment
    from isoresponse.analysis.protocols import Plan

    def stimuli(count):
        return Stimuli(tuple(map(str, range(count))), parameters={"level": np.arange(count, dtype=float)})

    with refused("20,001 units", "20,000"):
        Experiment(stimuli(5), tuple(map(str, range(20_001))), window=(0, 0.1))
    with refused("200,001 rows", "200,000"):
        Experiment(stimuli(200_001), window=(0, 0.1)).suggest()
    with refused("1,001 bins", "1000"):
        Experiment(stimuli(5), window=(0, 1.001), bin_width=0.001)
    with refused("a window of 601 s", "600"):
        Experiment(stimuli(5), window=(0, 601))
    with refused("513 stimuli with no features", "512"):
        Experiment(Stimuli(tuple(map(str, range(513)))), window=(0, 0.1)).suggest()
    experiment = Experiment(stimuli(20_001))
    for name in "012":
        experiment.add(Trial.of_values(name, {"u": float(name)}))
    with refused("a matrix of 20,001 learned distances a side", "subset"):
        experiment.predicted_distances("u")
    with refused("the same, measured", "10,000"):
        experiment.measured_distances("u")
    with refused("8,001 pairs", "8"):
        Plan(most_pairs=8001)
    with refused("a sample of 4,001", "4"):
        Plan(most_rows=4001)


@limits("audio", "speech")
def audio(inputs):
    import h5py

    from isoresponse.plugins import coherence, localisation, prosody, reconstruction

    size = 2 * 16_000 * 25 * 3600
    header = struct.pack(
        "<4sI8sIHHIIHH4sI", b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, 16_000, 32_000, 2, 16, b"data", size
    )
    day = _hollow("day.wav", size + len(header), header)
    with refused("prosody of 25 hours", "24"):
        prosody.analyse(day)
    with refused("restoring 25 hours", "24"):
        reconstruction.restore(day, None, method="subtraction")
    with refused("a codebook of 31 minutes", "30"):
        reconstruction.Codebook.of(inputs.train, 31)
    with refused("1,001 filters", "1"):
        coherence.sweep(inputs.corpus, [0.25], coherence.Settings(filters=1001))
    with refused("200,001 patches", "200"):
        coherence.sweep(inputs.corpus, [0.25], coherence.Settings(patches=200_001))
    with refused("a coherence interval of 2.6 s", "2.5"):
        coherence.sweep(inputs.corpus, [2.6])
    with refused("73 directions", "72"):
        localisation.train(inputs.train, directions=73)
    with refused("rendering 72 times 20 s", ""):
        localisation.render_stimuli(sorted(inputs.corpus.iterdir()), localisation.circle(72))
    with h5py.File("head.sofa", "w") as head:
        head.create_dataset("Data.IR", (50_000, 2, 501), "f8")
    with refused("a head of 50.1 million values", "50,000,000"):
        localisation.read_head("head.sofa")
    with zipfile.ZipFile("own.codebook", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as codebook:
        codebook.write(_hollow("speech.npy", 500_000_001))
    with refused("a codebook that unpacks to over 500 MB", "500 MB"):
        reconstruction.load_codebook("own.codebook")
    Path("study.csv").write_text("file,speaker,group\n" + "".join(f"{n}.wav,p{n},{n % 2}\n" for n in range(1001)))
    with refused("a study of 1,001 speakers", "1,000"):
        prosody.read_study("study.csv")
    localiser = localisation.train(inputs.train, directions=2, snrs_db=[None])
    with refused("locating in 25 hours", "24"):
        localisation.locate(localiser, day, ear="left")


@limits("rig")
def rig(inputs):
    import json
    import re
    import socket
    from contextlib import suppress

    from live import Cells, encode, serve

    from isoresponse.acquisition import InputError

    requests = {
        "20,001 units": (encode(op="trial", id=1, stimulus="s0", spikes={n: [] for n in range(20_001)}), "20,000"),
        "an id of 201 characters": (encode(op="trial", id=1, stimulus="s0", spikes={"u" * 201: []}), "200"),
        "lists nested 100,000 deep": (b'{"op": "next", "units": ' + b"[" * 10**5 + b"]" * 10**5 + b"}\n", ""),
        "a line over 16 MiB": (b" " * 2**24 + encode(op="next"), "16"),
    }
    with serve(Cells(".", 10, 1), "run.isor") as server:
        port = int(re.search(r"127.0.0.1:(\d+)", server.stdout.readline())[1])
        for name, (line, saying) in requests.items():
            with socket.create_connection(("127.0.0.1", port)) as link, refused(name, saying):
                with suppress(ConnectionError):  # it need not wait for the end of a long line
                    link.sendall(line)
                if not (reply := json.loads(link.makefile("rb").readline()))["ok"]:
                    raise InputError(reply["error"])
