"""Times every feature through every interface on simulated inputs, each case in a fresh, capped process. Linux only.

    python tests/benchmarks/everything.py                                   # all of it
    python tests/benchmarks/everything.py --tables > tables.md              # what the manual shows, as Markdown
    python tests/benchmarks/everything.py window command/analyze --sizes usual trials --folder KEEP_HERE

A case is chosen by the start of its name, and `--list` shows them all. The size `large` stands for all the large
inputs, each of which stresses one dimension. The status is 1 if a case fails or passes a cap.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import everything_cases
import everything_lab
import everything_limits
import everything_rig
import everything_tables
import everything_window
import psutil
from everything_inputs import LARGE, Inputs
from everything_steps import CASES, Tally, family

MODULES = (everything_cases, everything_rig, everything_window, everything_lab, everything_limits)  # they fill CASES
LIMIT_CAPS = (20, 1.5)
"""The processor seconds and gigabytes within which input past a limit must be made and refused."""
WALL_PER_PROCESSOR_S = 3
ROW = "{:<22} {:<8} {:<44} {:>8} {:>8}  {}"


def run_here(name, size, folder):
    """What the fresh process does, in an empty working folder."""
    CASES[name].function(Inputs(folder, size))


def watch(process, most_s, most_gb):
    """Wait for a process and those that it starts. Returns their processor time, their peak bytes, and any problem.

    The bytes are given twice: with each page counted once (PSS), and as the sum of the processes' resident sizes.
    """
    start, tally, used_s, peak, summed, problem = time.monotonic(), Tally(), 0.0, 0, 0, ""
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            members = family(process.pid)
            used_s = tally.total_s(members)
            sizes = [member.memory_full_info() for member in members]
            peak, summed = max(peak, sum(size.pss for size in sizes)), max(summed, sum(size.rss for size in sizes))
        if used_s > most_s or time.monotonic() - start > WALL_PER_PROCESSOR_S * most_s:
            problem = f"stopped at the cap of {most_s:g} s"
        elif peak > most_gb * 1e9:
            problem = f"stopped at the cap of {most_gb:g} GB"
        if problem:
            os.killpg(process.pid, signal.SIGKILL)
        time.sleep(0.2)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    problem = problem or (f"failed with status {process.returncode}" if process.returncode else "")
    return max(used_s, usage.ru_utime + usage.ru_stime), peak, max(summed, 1024 * usage.ru_maxrss), problem


def run(name, size, options, figures):
    """Run one case in a fresh process, and return its processor time and whether it went well.

    Its steps are printed, and added to the `figures`.
    """
    most_s, most_gb = LIMIT_CAPS if name.startswith("limit") else (options.seconds, options.gigabytes)
    script = [sys.executable, str(Path(__file__).resolve())]
    if (needs := CASES[name].needs) and not Inputs(options.folder, size).has(needs):
        subprocess.run([*script, "--make", needs, size, "--folder", options.folder], check=True)
    environment = {"QT_QPA_PLATFORM": "offscreen", "TABLES_ONLY": "1" * options.tables} | os.environ
    if options.profile:
        options.profile.mkdir(exist_ok=True)
        environment["PROFILE_STEM"] = str(options.profile.resolve() / f"{name.replace('/', '-')}-{size}")
        script[1:1] = ["-m", "cProfile", "-o", environment["PROFILE_STEM"] + ".prof"]
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "output").open("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(
            [*script, "--here", name, size, "--folder", options.folder],
            cwd=scratch,
            env=environment | {"ISORESPONSE_HOME": str(Path(scratch, "home"))},
            stdout=output,
            stderr=output,
            process_group=0,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (round(2e9 * most_gb),) * 2),
        )
        try:
            used_s, peak, summed, problem = watch(process, most_s, most_gb)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        steps = Path(scratch, "steps.jsonl")
        for step in map(json.loads, steps.read_text().splitlines() if steps.exists() else ()):
            print(ROW.format(name, size, step["name"], f"{step['wall_s']:.3f}", f"{step['cpu_s']:.3f}", step["note"]))
            figures[name, size, step["name"]] = step["wall_s"]
        figures[name, size, everything_tables.PEAK] = None if problem else peak / 1e6
        memory = f"peak {summed / 1e6:.0f} MB, or {peak / 1e6:.0f} with shared pages counted once"
        total = (f"{time.monotonic() - start:.1f}", f"{used_s:.1f}", f"{memory} {problem}")
        print(ROW.format(name, size, "= the whole process", *total), flush=True)
        if problem:
            output.seek(0)
            print(output.read()[-1500:], file=sys.stderr, flush=True)
    return used_s, not problem


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[""])
    parser.add_argument("--sizes", nargs="+", choices=["small", "usual", "large", *LARGE])
    parser.add_argument("--list", action="store_true", help="only list the cases")
    parser.add_argument("--tables", action="store_true", help="time only what the manual shows, and print its tables")
    parser.add_argument("--folder", type=Path, help="keep the simulated inputs here, and reuse them")
    parser.add_argument("--seconds", type=float, default=240, help="the cap on a case's processor time")
    parser.add_argument("--gigabytes", type=float, default=4, help="the cap on a case's memory")
    parser.add_argument(
        "--profile", type=Path, metavar="FOLDER", help="write a cProfile file for each case and command"
    )
    parser.add_argument("--here", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--make", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        return run_here(*options.here, options.folder)
    if options.make:
        return Inputs(options.folder, options.make[1]).make(options.make[0])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the running case is ended too
    wanted = {name for size in options.sizes or () for name in (LARGE if size == "large" else [size])}
    chosen = [
        (name, size)
        for name, case in CASES.items()
        for size in case.sizes
        if name.startswith(tuple(options.cases)) and (size in wanted or not wanted)
        if not options.tables or (name, size) in everything_tables.needed()
    ]
    if not chosen:
        parser.error("no case has that name and size; see --list")
    if options.list:
        return print(*(f"{name:<22} {size}" for name, size in chosen), sep="\n")
    figures = {}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr if options.tables else sys.stdout):
        options.folder = (options.folder or Path(scratch)).resolve()
        print(ROW.format("case", "size", "step", "wall s", "CPU s", ""), flush=True)
        used_s, passed = zip(*(run(name, size, options, figures) for name, size in chosen), strict=True)
    print(f"{sum(passed)} of {len(passed)} cases finished within their caps, in {sum(used_s) / 60:.1f} CPU minutes.")
    if options.tables:
        print(everything_tables.markdown(figures))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
