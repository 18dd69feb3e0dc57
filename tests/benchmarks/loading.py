"""Time loading beside neo and pandas on simulated files, each in a fresh process, with peak memory.

python tests/benchmarks/loading.py [--spikes 20000000] [--folder KEEP_HERE]
"""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

RATE_HZ, UNITS, TRIALS = 30000, 500, 3000


def write_files(folder: Path, spikes: int) -> None:
    rng = np.random.default_rng(0)
    samples = np.sort(rng.integers(0, 3600 * RATE_HZ, spikes))
    clusters = rng.integers(0, UNITS, spikes, dtype=np.int32)
    trials = pd.DataFrame({"stimulus": np.arange(TRIALS) % 100, "onset_s": 1 + 1.19 * np.arange(TRIALS)})
    for name in ("phy", "phy, a tenth noise", "phy, out of order", "tables"):
        (folder / name).mkdir()
        trials.to_csv(folder / name / "trials.csv", index=False)
        if name == "tables":
            table = pd.DataFrame({"unit": clusters[::10], "time_s": samples[::10] / RATE_HZ})
            table.to_csv(folder / name / "spikes.csv", index=False, float_format="%.6f")
            continue
        jitter = rng.integers(0, 60, spikes) if "order" in name else 0
        np.save(folder / name / "spike_times.npy", samples + jitter)
        for file in ("spike_clusters.npy", "spike_templates.npy"):
            np.save(folder / name / file, clusters)
        groups = ["noise" if "noise" in name and unit % 10 == 0 else "good" for unit in range(UNITS)]
        pd.Series(groups, name="group").rename_axis("cluster_id").to_csv(folder / name / "cluster_group.tsv", sep="\t")
        (folder / name / "params.py").write_text(f"dat_path = 'raw.dat'\nsample_rate = {RATE_HZ}.0\n")
        (folder / name / "trials.csv").replace(folder / "trials.csv")  # PhyIO fails on a table that it does not know
    header = bytearray(7504 + 1020)
    header[:8], header[136:152] = b"PLEX\x6a\0\0\0", struct.pack("<4i", RATE_HZ, 1, 0, 0)
    header[160:172], header[7568:7572] = struct.pack("<3i", 2020, 1, 1), struct.pack("<i", 1)
    blocks = np.zeros((spikes // 100, 40), "<u2")
    blocks[:, [0, 4, 6, 7]], blocks[:, 5] = (1, 1, 1, 32), clusters[::100] % 4
    blocks[:, 2], blocks[:, 3] = samples[::100] & 0xFFFF, samples[::100] >> 16
    (folder / "plexon.plx").write_bytes(header + blocks.tobytes())


def measure(who: str, path: Path) -> None:
    """Print the seconds of one load, after imports, and how far it raised the peak resident memory."""
    import neo

    from isoresponse.acquisition import load

    def peak_bytes() -> int:
        status = Path("/proc/self/status")
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else 0

    before, start = peak_bytes(), time.perf_counter()
    if who == "ours":
        load(path, trials=path.parent / "trials.csv")
    elif path.name == "tables":
        pd.read_csv(path / "spikes.csv")
    elif path.suffix == ".plx":
        neo.io.PlexonIO(str(path)).read_block()
    else:
        neo.io.PhyIO(str(path)).read_block()
    print(json.dumps([time.perf_counter() - start, peak_bytes() - before]))


def run(who: str, path: Path) -> list[float]:
    command = [sys.executable, __file__, "--measure", who, path]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spikes", type=int, default=20_000_000)
    parser.add_argument("--folder", type=Path, help="keep the simulated files here, and reuse them")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure[0], Path(options.measure[1]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "plexon.plx").exists():
            write_files(folder, options.spikes)
        rows = {}
        for path in sorted(path for path in folder.iterdir() if path.suffix != ".csv"):
            for file in path.iterdir() if path.is_dir() else [path]:
                file.read_bytes()  # neither side pays for the disk
            ours = run("ours", path)
            peer = [np.nan] * 2 if "," in path.name else run("peer", path)  # PhyIO takes long, so it runs once
            arrays = sum(file.stat().st_size for file in path.glob("spike_[tc][il]*.npy")) or np.nan
            rows[path.name] = {"ours s": ours[0], "peer s": peer[0], "x faster": peer[0] / ours[0]}
            rows[path.name] |= {"ours MB": ours[1] / 1e6, "peer MB": peer[1] / 1e6, "x arrays": ours[1] / arrays}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
