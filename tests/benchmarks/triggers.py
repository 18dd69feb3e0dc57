"""Finding the triggers in an hour's nidq.bin, beside reading its bytes.

    python tests/benchmarks/triggers.py FOLDER

The folder needs 2 GB. Linux only. Times are the best of three: processor seconds with the file in the system's cache,
and clock seconds with the file on the disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from isoresponse.acquisition import inspect

RATE_HZ, SECONDS = 25_000, 3600


def write(folder, analog):
    """A sync wave on bit 0 and a pulse every 2 s on bit 1 and XA0; a tone on XA1, and noise on the other inputs."""
    rows = np.arange(2 * RATE_HZ)
    pulse = (rows >= 7000) & (rows < 7250)
    words = np.random.default_rng(0).normal(0, 20, (len(rows), analog + 1)).astype("<i2")
    words[pulse, 0] += 30_000
    words[:, 1 % (analog + 1)] += (5000 * np.sin(rows / 5)).astype("<i2")
    words[:, -1] = ((rows + 100) // (RATE_HZ // 2) % 2) | pulse << 1
    path = Path(folder, "day_g0_t0.nidq.bin")
    with path.open("wb") as file:
        for _ in range(SECONDS // 2):
            words.tofile(file)
    meta = f"niSampRate={RATE_HZ}\nnSavedChans={analog + 1}\nsnsMnMaXaDw=0,0,{analog},1\nsyncNiChan=0\n"
    path.with_suffix(".meta").write_text(meta)
    return path


def read_bytes(path):
    buffer = bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def seconds(work, path, cached):
    if not cached:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    clock = time.process_time if cached else time.perf_counter
    start = clock()
    work(path)
    return clock() - start


PEERS = (
    ("cached, into one buffer", read_bytes, True),
    ("cached, numpy.fromfile", lambda path: np.fromfile(path, "<i2"), True),
    ("from the disk, into one buffer", read_bytes, False),
)
PEAK_MEMORY = """
import re, sys
from isoresponse.acquisition import inspect
inspect(sys.argv[1])
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000)
"""

if __name__ == "__main__":
    for analog in (0, 1, 8):
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
            path = write(folder, analog)
            counts = {name: len(events) for name, events in inspect(path).channels.items()}
            assert counts == {"nidq:bit 1": 1800} | ({"nidq/XA0": 1800} if analog else {}), counts
            memory_mb = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, path], text=True).strip()
            print(f"{analog} analog inputs, {path.stat().st_size / 1e6:.0f} MB; peak memory {memory_mb} MB")
            for name, peer, cached in PEERS:
                plain, ours = np.min([[seconds(work, path, cached) for work in (peer, inspect)] for _ in range(3)], 0)
                print(f"  {name}: {plain:.3f} s, triggers {ours:.3f} s, speed {plain / ours:.2f}")
