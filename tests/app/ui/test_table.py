import contextlib

import numpy as np
import pandas as pd
import pytest
from PyQt6.QtCore import Qt

from isoresponse.acquisition import InputError
from isoresponse.app.ui import Column, FilterBox, Table
from isoresponse.app.ui.filters import matching

UNITS = ["u10", "u2", "=u3", "u1"]
COLUMNS = {
    "Cell": np.array(UNITS),
    "Pair": np.array([0.5, np.nan, -0.1, 0.25]),
    "p": np.array([0.001, 0.5, 0.7, 0.04]),
    "Brain area": np.array(["V4 left", "V4", "IT", ""]),
    "depth": np.array(["100", "", "900", "1200"]),
}


def columns(scores):
    return [Column("Cell", UNITS), Column("Pair", scores, ".2f")]


@pytest.fixture
def table(qtbot):
    made = Table("cells")
    qtbot.addWidget(made)
    made.fill(columns([0.5, None, -0.1, 0.25]), UNITS)
    made.show()
    return made


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("", [0, 1, 2, 3]),
        ("U1", [0, 3]),
        ("pair > 0.2", [0, 3]),
        ("PA>=0,5", [0]),
        ("pair != 0.5", [2, 3]),
        ("p<0.05 v4", [0]),
        ("brain = v4", [1]),
        ('brain_area != "V4 left"', [1, 2, 3]),
        ("depth > 500", [2, 3]),
    ],
)
def test_filters(text, kept):
    assert np.flatnonzero(matching(text, COLUMNS)).tolist() == kept


@pytest.mark.parametrize(("text", "why"), [("size > 1", "No column"), ("pair > x", "numbers"), ("pair >", "Finish")])
def test_a_senseless_filter_says_why(text, why):
    with pytest.raises(InputError, match=why):
        matching(text, COLUMNS)


def test_any_text_filters_or_is_refused(rng):
    pieces = ["pair", "p", "cell", "<", ">", "=", "!", '"', " ", "0.2", "nan", "é", "(", "\\", "depth", "_"]
    for _ in range(500):
        with contextlib.suppress(InputError):
            assert matching("".join(rng.choice(pieces, rng.integers(8))), COLUMNS).shape == (4,)
    assert matching("u1 " * 5, {"Pair": COLUMNS["Pair"]}).shape == (4,)


def test_sorting_is_natural_and_empty_values_stay_last(table):
    table.header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
    assert table.shown() == ["=u3", "u1", "u2", "u10"]
    for order, first in ((Qt.SortOrder.AscendingOrder, "=u3"), (Qt.SortOrder.DescendingOrder, "u10")):
        table.header.setSortIndicator(1, order)
        assert (table.shown()[0], table.shown()[-1]) == (first, "u2")


def test_the_selection_follows_its_row_through_new_scores(qtbot, table):
    table.header.setSortIndicator(1, Qt.SortOrder.DescendingOrder)
    with qtbot.waitSignal(table.chosen) as chosen:
        qtbot.mouseClick(
            table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(table.model().index(1, 0)).center()
        )
    assert chosen.args == [["u1"]]
    with qtbot.assertNotEmitted(table.chosen):
        table.fill(columns([0.5, 0.6, 0.7, 0.1]), UNITS)
    assert [index.data() for index in table.selectionModel().selectedRows()] == ["u1"]
    table.fill([Column("Cell", ["a"]), Column("Pair", [0], ".2f")], ["a"])
    assert not table.selectionModel().selectedRows()


def test_enter_selects_what_the_filter_leaves_and_export_keeps_text_as_text(
    qtbot, table, tmp_path, monkeypatch, notices
):
    box = FilterBox(table, "")
    qtbot.addWidget(box)
    qtbot.keyClicks(box.field, "pair < 0.3")
    with qtbot.waitSignal(table.chosen) as chosen:
        qtbot.keyClick(box.field, Qt.Key.Key_Return)
    assert chosen.args == [["=u3", "u1"]]
    monkeypatch.setattr("isoresponse.app.ui.table.ask_save", lambda parent, title, name: tmp_path / name)
    table.export()
    qtbot.waitUntil(lambda: bool(notices))
    assert pd.read_csv(tmp_path / "cells.csv").to_numpy().tolist() == [["'=u3", -0.1], ["u1", 0.25]]
