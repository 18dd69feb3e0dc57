import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import psutil
import pytest
from joblib.externals.loky import get_reusable_executor

from isoresponse.app.batch import running
from isoresponse.app.batch.running import Workers, run_many
from isoresponse.app.batch.tasks import Analysing

COMPARED = ("--methods", "svr-linear,blind", "--pairs", 100)
LOOPBACK = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def days(tmp_path, rng, monkeypatch):
    """Two simulated recordings of counts, in folders of one name. In each, one cell of two follows a parameter."""
    monkeypatch.chdir(tmp_path)
    for day in ("monday", "tuesday"):
        (folder := tmp_path / day / "sorted").mkdir(parents=True)
        values, ids = rng.uniform(-1, 1, 24), [f"s{number}" for number in range(24)]
        pd.DataFrame({"stimulus": ids, "pitch": values}).to_csv(folder / "stimuli.csv", index=False)
        counts = [
            pd.DataFrame(
                {"unit": unit, "stimulus": ids, "trial": trial, "value": rng.poisson(20 * np.exp(gain * values))}
            )
            for unit, gain in (("01", 1), ("=flat", 0))
            for trial in (1, 2)
        ]
        pd.concat(counts).to_csv(folder / "responses.csv", index=False)
    yield ["monday/sorted", "tuesday/sorted"]
    get_reusable_executor().shutdown()


def tables(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.csv")}


def test_it_carries_on_past_a_bad_recording_and_resumes(cli, days, tmp_path):
    out, arguments = tmp_path / "out", ("analyze", "absent", *days, days[0], "--out", "out", "--jobs", 1)
    status, said, error = cli(*arguments)
    assert status == 2 and "1 of 3 recordings failed" in error and said.count(": done.") == 2
    recordings = pd.read_csv(out / "recordings.csv", index_col="recording")
    cells = pd.read_csv(out / "cells.csv", dtype={"unit": str})
    assert "does not exist" in recordings["error"]["absent"] and recordings["beat_chance"].tolist()[1:] == [1, 1]
    assert cells["unit"].tolist() == ["01", "'=flat"] * 2 and cells["recording"][3] == "tuesday-sorted"
    assert recordings["pair_score"]["monday-sorted"] == pytest.approx(cells["pair_score"][:2].median())
    page = (out / "summary.html").read_text("utf-8")
    assert 'href="monday-sorted/report.html"' in page and "2 of 4 cells" in page and "does not exist" in page
    assert "one-dimensional" in (out / "monday-sorted" / "figures" / "cells" / "01.svg").read_text("utf-8")

    with (tmp_path / days[1] / "responses.csv").open("a") as responses:
        responses.write("01,s0,3,7\n")
    assert "monday-sorted: done before.\ntuesday-sorted: done.\n" in cli(*arguments)[1]
    (out / "monday-sorted" / "report.pdf").unlink()
    assert "monday-sorted: done.\ntuesday-sorted: done before.\n" in cli(*arguments)[1]
    assert "done before" not in cli(*arguments, "--sets", 2)[1]


def test_a_batch_grows_from_one_recording_and_keeps_those_of_other_animals(cli, days, tmp_path):
    out, options = tmp_path / "out", ("--out", "out", "--jobs", 1)
    assert cli("analyze", days[0], *options)[0] == 0
    first = (out / "cells.csv").read_bytes()
    status, _, error = cli("analyze", days[1], *options)
    assert status == 2 and "another recording" in error and (out / "cells.csv").read_bytes() == first
    assert "monday-sorted: done before.\ntuesday-sorted: done.\n" in cli("analyze", *days, *options)[1]
    assert (out / "monday-sorted" / "cells.csv").read_bytes() == first and not (out / "report.html").exists()
    before = tables(out)
    for day in days:
        shutil.copytree(day, tmp_path / "ratB" / day)
    status, _, error = cli("analyze", *(f"ratB/{day}" for day in days), *options)
    assert status == 2 and "other recordings" in error and tables(out) == before
    said = cli("analyze", days[0], *options)[1]
    assert "monday-sorted: done before." in said and "leaves out tuesday-sorted" in said


def test_analyze_runs_the_stimulus_check(cli, days, tmp_path):
    with (tmp_path / days[0] / "stimuli.csv").open("a") as table:
        table.write("a,2\nb,2\n")
    assert "2 with a duplicate. a: The same parameters as b." in cli("analyze", days[0], "--out", "out")[1]


def test_no_worker_outlives_a_batch_that_is_told_to_end(days, tmp_path):
    start = "from isoresponse.app.cli import main; main()"
    batch = subprocess.Popen([sys.executable, "-c", start, "compare", *days, "--out", "out", "--jobs", "2"])
    workers, deadline = [], time.monotonic() + 120
    try:
        while len(workers) < 2 and batch.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            workers = [child for child in psutil.Process(batch.pid).children() if "LokyProcess" in str(child.cmdline())]
        batch.terminate()
        assert batch.wait(60) and len(workers) == 2
        assert not psutil.wait_procs(workers, timeout=10)[1]
    finally:
        batch.kill()
        for worker in filter(psutil.Process.is_running, workers):
            worker.kill()


def test_with_no_good_recording_the_summary_says_so(cli, days, tmp_path):
    assert cli("compare", "a", "b", "--out", "out", "--jobs", 1)[0] == 2
    assert (
        pd.read_csv(tmp_path / "out" / "methods-recordings.csv")["error"].str.contains("not exist").tolist()
        == [True] * 2
    )


@pytest.mark.parametrize(("options", "cause"), [(("--trials", "a.csv"), "only one"), (("--bin", -1), "positive")])
def test_an_option_that_cannot_serve_all_gets_one_message(cli, days, tmp_path, options, cause):
    status, said, error = cli("analyze", *days, "--out", "out", *options)
    assert status == 2 and cause in error and not said and not (tmp_path / "out").exists()


def test_a_process_that_dies_fails_only_its_own_recording(cli, days, tmp_path):
    @dataclass(frozen=True)
    class Fatal(Analysing):
        def run(self, path, *arguments):
            return os._exit(1) if path.name == "fatal" else Analysing.run(self, path, *arguments)

    entries = run_many(Fatal(), [tmp_path / "fatal", *map(tmp_path.joinpath, days)], tmp_path / "out", Workers(2))
    assert "process ended" in entries[0].outcome.error and [entry.outcome.error for entry in entries[1:]] == ["", ""]
    assert cli("analyze", days[0], "--out", "alone")[0] == 0
    assert tables(tmp_path / "alone") == tables(tmp_path / "out" / "monday-sorted")


def test_a_dask_cluster_gives_identical_results(cli, days, tmp_path):
    distributed = pytest.importorskip("distributed")

    def run(paths, out, *where):
        assert cli("compare", *paths, "--out", out, *COMPARED, *where)[0] == 0
        assert cli("analyze", *paths, "--out", out, *where)[0] == 0
        return tables(tmp_path / out)

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, scheduler_kwargs=LOOPBACK, **options) as cluster:
        run(days, "remote", "--cluster", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 4
        spread = run(days[:1], "spread", "--cluster", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 8
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        assert {connection.laddr.ip for process in processes for connection in process.net_connections("tcp")} == {
            "127.0.0.1"
        }
    assert run(days[:1], "local", "--jobs", 1) == spread == tables(tmp_path / "remote" / "monday-sorted")
    assert len(spread) > 10
    means = pd.read_csv(tmp_path / "remote" / "methods-recordings.csv", index_col=["recording", "method"])
    cells = pd.read_csv(tmp_path / "remote" / "monday-sorted" / "methods.csv").query("method == 'svr-linear'")
    assert means["pair_score"]["monday-sorted", "svr-linear"] == pytest.approx(cells["pair_score"].mean())
    assert "Methods compared" in (tmp_path / "remote" / "monday-sorted" / "report.html").read_text("utf-8")


def test_a_cluster_that_does_not_answer_gets_one_message(cli, days, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(running, "_CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, _, error = cli(
            "analyze", *days, "--out", "out", "--cluster", f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        )
    assert status == 2 and "Cannot reach" in error
