"""The manual's examples run, its links lead somewhere, and docstrings name real parameters."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_page_s_examples_run_in_order(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_and_every_page_is_in_a_list_of_contents():
    broken, listed = [], set()
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
            if page.name in ("README.md", "index.md", "benchmarks.md"):
                listed.add(target)
    assert not broken
    assert not set(PAGES[2:]) - listed


def test_each_plot_finds_its_figures_in_its_page_s_table():
    for name, chart in runpy.run_path(str(ROOT / "docs" / "plots.py"))["charts"]():
        assert f"images/benchmark-{name}.png" in (ROOT / "docs" / "benchmarks" / f"{name}.md").read_text("utf-8")
        values = np.concatenate([layer.y for layer in chart.layers])
        assert chart.y_range[0] <= np.nanmin(values) < np.nanmax(values) <= chart.y_range[1], name


def test_names_in_a_function_s_docstring_exist():
    """A name in backticks must still be somewhere in the source, so a rename cannot leave its docstring behind."""
    folders = ("acquisition", "analysis", "app", "assets", "plugins")
    trees = {path: ast.parse(path.read_bytes()) for folder in folders for path in (ROOT / folder).rglob("*.py")}
    names, stale = {part for path in trees for part in path.with_suffix("").parts}, []
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        names |= {getattr(node, field, None) for field in ("id", "name", "attr", "arg")}
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "`" not in node.value:
            names.update(re.findall(r"\w+", node.value))
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                quoted = re.findall(r"`([a-z_]\w*)`", ast.get_docstring(node) or "")
                stale += [f"{path.name}: {node.name}: {name}" for name in quoted if name not in names]
    assert not stale
