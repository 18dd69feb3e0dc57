"""Whether a window can open, found out without loading Qt, which aborts the process where it cannot."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_PROBE = "import os; from PyQt6.QtGui import QGuiApplication as A; a = A([]); os._exit(0)"
_PROBE_S = 20
_WITHOUT = "Without a window, use isoresponse analyze, serve or demo --headless."
_NO_CORE_DUMP = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
_working: set[str] = set()


def check() -> str | None:
    """Why no window can open, with the fix; None if one can."""
    with probing() as problem:
        return problem()


@contextmanager
def probing() -> Iterator[Callable[[], str | None]]:
    """Start the `check` in another process, and yield a function that waits for its answer."""
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if sys.platform in ("win32", "darwin") or platform == "offscreen" or _display() in _working:
        yield lambda: None
    elif not (platform or _display()):
        yield lambda: f"There is no display: neither DISPLAY nor WAYLAND_DISPLAY is set. {_WITHOUT}"
    else:
        command = [sys.executable, "-P", "-c", _NO_CORE_DUMP + _PROBE]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as probe:
            try:
                yield cache(lambda: _answer(probe))
            finally:
                probe.kill()


def cannot_load(error: ImportError) -> str:
    """The message for when Qt itself cannot be imported."""
    return f"The window cannot be loaded ({error}). Install isoresponse again. {_WITHOUT}"


def _display() -> str:
    return os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or ""


def _answer(probe: subprocess.Popen[str]) -> str | None:
    where = _display()
    try:
        complaints = probe.communicate(timeout=_PROBE_S)[1]
    except subprocess.TimeoutExpired:
        return f"The display {where} does not answer. {_WITHOUT}"
    if not probe.returncode:
        _working.add(where)
        return None
    if missing := _missing_libraries():
        packages = " ".join(sorted({debian_package(library) for library in missing}))
        return (
            f"Qt cannot open a window, because these libraries are missing: {', '.join(missing)}. "
            f"On Debian or Ubuntu, run: sudo apt install {packages}"
        )
    if "could not connect to display" in complaints:
        return f"The display {where} cannot be reached. Over ssh, log in with ssh -X. {_WITHOUT}"
    reasons = [line for line in complaints.splitlines() if line.strip() and "xcb-cursor0" not in line]
    cause = next((line for line in reasons if line.startswith("qt.")), reasons[-1] if reasons else "no reason given")
    return f"Qt cannot open a window ({cause}). {_WITHOUT}"


def debian_package(library: str) -> str:
    """The package that holds a library: "libxcb-icccm4" for "libxcb-icccm.so.4"."""
    name, _, version = library.lower().partition(".so.")
    return {"libglib-2.0": "libglib2.0-0", "libgthread-2.0": "libglib2.0-0", "libx11-xcb": "libx11-xcb1"}.get(
        name, f"{name}{'-' * name[-1].isdigit()}{version}"
    )


def _missing_libraries() -> list[str]:
    spec = find_spec("PyQt6")
    if not spec or not spec.origin or not shutil.which("ldd"):
        return []
    plugin = Path(spec.origin).parent / "Qt6" / "plugins" / "platforms" / "libqxcb.so"
    listing = subprocess.run(["ldd", plugin], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}).stdout
    return sorted(set(re.findall(r"(\S+) => not found", listing)))
