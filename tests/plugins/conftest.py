import io
import zipfile

import numpy as np
import pytest

from isoresponse.acquisition.errors import InputError


@pytest.fixture
def open_panel(qtbot):
    """Show a built-in plugin's panel, as the window loads it."""
    from isoresponse.app.plugin import find_plugins
    from isoresponse.app.plugin.panel import load_panel
    from isoresponse.app.ui import Session, jobs

    def show(name):
        panel = load_panel(next(plugin for plugin in find_plugins() if plugin.id == name), Session())
        qtbot.addWidget(panel)
        panel.resize(1300, 650)
        panel.show()
        return panel

    yield show
    jobs.cancel_jobs()


@pytest.fixture
def settle(qtbot):
    """Wait until all jobs have ended, and their results are drawn."""
    from isoresponse.app.ui import jobs

    def wait():
        qtbot.waitUntil(lambda: not jobs.running, timeout=120_000)
        qtbot.wait(10)
        qtbot.waitUntil(lambda: not jobs.running, timeout=120_000)

    return wait


@pytest.fixture
def fuzz_archive(rng):
    """Damage a saved archive in many ways. `use` must work or raise `InputError`; the share refused is returned."""

    def damaged(values):
        if values.dtype.kind == "U" or values.dtype == np.uint8:
            text = list(str(values) if values.dtype.kind == "U" else values.tobytes().decode())
            text[rng.integers(len(text))] = rng.choice(["", "-", "0", "e999", "NaN", "null", "[", '"', "9" * 30])
            return "".join(text) if values.dtype.kind == "U" else np.frombuffer("".join(text).encode(), np.uint8)
        wrong = (
            values.ravel()[:0],
            values.ravel()[1:],
            values[None],
            0 * values,
            -1 * values,
            np.nan * values,
            "x",
            1e300,
        )
        return wrong[rng.integers(len(wrong))]

    def fuzz(path, use, rounds=60):
        with np.load(path) as file:
            whole, refused = dict(file), 0
        for _ in range(rounds):
            name, kind, content = rng.choice(list(whole)), rng.integers(6), io.BytesIO()
            arrays = whole | {name: damaged(whole[name])} if kind > 1 else whole
            np.savez(content, **{key: value for key, value in arrays.items() if kind or key != name})
            content = bytearray(content.getvalue())
            if kind == 1:
                header = zipfile.ZipFile(io.BytesIO(content)).getinfo(f"{name}.npy").header_offset
                content[rng.choice([header + rng.integers(150), -rng.integers(1, 300)])] = rng.integers(256)
            path.write_bytes(content)
            try:
                use(path)
            except InputError:
                refused += 1
        return refused / rounds

    return fuzz
