"""Every option of `serve` and every field of the protocol changes the result, or is refused."""

import base64
import inspect
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from isoresponse.acquisition import InputError, load, sources
from isoresponse.acquisition.sources.base import Source
from isoresponse.app.commands import serve
from isoresponse.app.live import messages as m
from isoresponse.app.live.loop.engine import LiveLoop
from isoresponse.app.live.rig_server.protocol import FIELDS

from .test_new_stimuli import tones  # noqa: F401

OPTIONS = {
    "stimuli": ["more.csv"],
    "file": ["--file", "other.isor"],
    "port": ["--port", "70000"],
    "window": ["--window", "0", "0.3"],
    "bin_width": ["--bin", "0.05"],
    "segment": ["--segment", "0.05"],
    "features": ["--features", "mine.npy"],
    "source": ["--source", "lsl"],
    "goal": ["--goal", "drive"],
    "reference": ["--reference", "s3"],
    "test": ["--test", "u"],
    "test_after": ["--test-after", "7"],
    "make": ["--make", "8"],
    "level": ["--level", "5"],
    "in_turn": ["--in-turn"],
    "blanks": ["--blanks", "0.2"],
    "repeats": ["--repeats", "0.2"],
    "trials": ["--trials", "50"],
    "minutes": ["--minutes", "5"],
    "until_done": ["--until-done"],
    "deadline": ["--deadline", "2"],
    "host": ["--host", "localhost.invalid"],  # refused for want of a token, before anything is looked up
    "token": ["--token", "a long secret"],
    "stop": ["--stop", "--goal", "drive"],
    "clients": ["--clients", "folder"],
}
NEEDS = {"test_after": ["--test", "u"]}
TRIAL = {"id": 9, "stimulus": "s1", "spikes": {"u": [0.01]}}
REQUESTS = {
    "trial": TRIAL,
    "played": {"id": 9, "stimulus": "s1"},
    "note": {"text": "a"},
    "next": {},
    "status": {},
    "sites": {"sites": {"u": {"y_um": 20}}},
}
VALUES = {
    "goal": "iso", "units": ["nobody"], "allowed": ["s7"], "reference": "s3", "count": 2, "id": 10, "run": "r",
    "stimulus": "s2", "spikes": {"u": []}, "values": {"u": 1}, "observed": [-0.1, 0.2], "duration": 0.2,
    "conditions": {"laser": "on"}, "onset": 12.5, "timing": "end", "text": "b", "level": 5, "in_turn": "yes",
    "sites": {"u": {"y_um": 40}},
}  # fmt: skip
TEST = {"units": ["ux"], "reference": "s4", "matches": ["s14"], "controls": ["s10"], "margin": 0.5, "most_trials": 300}
OTHER_TEST = {
    "units": ["ux", "uy"], "reference": "s9", "matches": ["s19"], "controls": ["s15"], "margin": 0.4, "most_trials": 150
}  # fmt: skip


class Deaf(Source):
    def played(self, play):
        return play

    def poll(self):
        return []


@pytest.fixture
def deaf(monkeypatch):
    monkeypatch.setattr(sources, "open_source", lambda spec, stimuli: Deaf())


@pytest.mark.parametrize("option", [None, *inspect.signature(serve.command).parameters])
@pytest.mark.parametrize("start", ["new", "resumed", "resumed without a list"])
def test_an_option_of_serve_changes_the_run_or_is_refused(cli, table, monkeypatch, deaf, option, start, request):
    """With no option, two runs must look alike, or any option would pass."""

    def look(loop, inbox):
        stimuli, status = loop.run.stimuli, replace(loop.status(), address=None, log_length=0)
        seen.append(
            (status, list(stimuli.parameters), list(stimuli.features), loop.server._token, loop._tests._planned)
        )

    def run(*more):
        listed = [] if start == "resumed without a list" or "more.csv" in more else [stimuli]
        (table.parent / "day.isor").unlink(missing_ok=True)
        if start != "new":
            assert cli("serve", stimuli, "--file", "day.isor", "--port", 0)[0] == 0
        return cli("serve", *listed, "--file", "day.isor", "--port", 0, *NEEDS.get(option, ()), *more)

    seen, stimuli = [], request.getfixturevalue("tones") if option == "make" else table
    monkeypatch.chdir(table.parent)
    monkeypatch.setattr(LiveLoop, "serve", look)
    np.save("mine.npy", np.eye(20))
    table.with_name("more.csv").write_text(table.read_text().replace("\n", ",1\n").replace("y,1", "y,z"))
    assert run()[0] == 0
    plain = seen[-1]
    status, _, errors = run(*OPTIONS[option] if option else ())
    if option in (None, "test", "test_after", "make"):
        assert (status, seen[-1] != plain) == (0, bool(option))
    else:
        assert (status == 2 and "Error" in errors and "No such option" not in errors) or (
            status == 0 and seen[-1] != plain
        )


@pytest.mark.parametrize("given", [("--test-after", 7), ("--test", ""), ("--test", "u,"), ("--make", 8)])
def test_an_option_with_nothing_to_act_on_is_refused(cli, table, monkeypatch, given):
    monkeypatch.setattr(LiveLoop, "serve", lambda loop, inbox: None)
    status, _, errors = cli("serve", table, "--file", table.with_name("day.isor"), "--port", 0, *given)
    assert (status, errors[:5]) == (2, "Error")


def stored(file):
    columns = "run, id, stimulus, onset_s, observed_start_s, duration_s, spike_times, amplitudes, details"
    queries = (
        f"SELECT {columns} FROM trials",
        "SELECT run, id, stimulus, json_remove(details, '$.at_s') FROM played",
        "SELECT text FROM log WHERE kind = 'note'",
        "SELECT json FROM state WHERE name IN ('last_note', 'unit_labels') ORDER BY name",
    )
    with closing(sqlite3.connect(file)) as database:
        return [database.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize(
    ("op", "field"),
    [(op, field) for op, fields in FIELDS.items() if op not in ("start_test", "fetch") for field in fields]
    + [(op, None) for op in REQUESTS],
)
def test_a_field_of_a_request_changes_the_result_or_is_refused(serving, tmp_path, op, field):
    """With no field, the results must be the same. `start_test` and `fetch` need a longer run, and follow below."""
    results = []
    for name, more in (("plain", {}), ("changed", {field: VALUES[field]} if field else {})):
        with serving(file=tmp_path / name) as rig:
            rig.ask(op="trial", **TRIAL | {"id": 1})
            reply = rig.ask(op=op, **REQUESTS[op] | more)
            results.append(({**reply, "experiment_file": None}, stored(rig.file)))
    assert results[0][0]["ok"]
    assert (results[0] != results[1]) == bool(field), results[0]


def test_each_field_of_start_test_shapes_the_test(rig, play):
    play(rig, 60)
    for field in FIELDS["start_test"]:
        for asked in (TEST, TEST | {field: OTHER_TEST[field]}):
            reply = rig.ask(op="start_test", **asked)
            assert reply["ok"], reply
            test = reply["test"] | {"matches": [match["stimulus"] for match in reply["test"]["matches"]]}
            assert {name: test[name] for name in asked} == asked


def test_fetch_gives_the_stimulus_that_is_named(serving, tones):  # noqa: F811
    assert FIELDS["fetch"] == ("stimulus",)
    with serving(stimuli=tones, settings={}, goal="drive") as rig:
        for number in range(24):
            assert rig.ask(op="trial", id=number, stimulus=f"s{number}", values={"u": number})["ok"]
        rig.inbox.put(m.MakeStimuli("drive", ("u",), 2))
        rig.do(m.AddNote("Asked."), lambda status: status.stimulus_count == 26)
        replies = [rig.ask(op="fetch", stimulus=stimulus) for stimulus in rig.experiment().stimuli.recipes]
    fetched = {base64.b64decode(reply["data"]) for reply in replies}
    assert len(fetched) == 2
    assert fetched == {file.read_bytes() for file in rig.file.with_name("day-stimuli").glob("*.wav")}


@pytest.mark.parametrize("source", ["open-ephys?by=id", "lsl?lead=0.5", "lsl?edge=go&lead=0&timing=start"])
def test_a_source_option_that_would_do_nothing_is_refused(source):
    with pytest.raises(InputError, match="Leave it out"):
        sources.check_spec(source)


def test_a_resume_keeps_its_source_until_another_is_given(serving, deaf):
    for source, linked in (("lsl", True), (None, True), ("rig", False), (None, False)):
        with serving(source=source) as rig:
            assert bool(rig.loop.status().link) == linked


def test_a_resume_takes_up_columns_groups_and_features_even_for_a_shorter_list(serving, table, play, tmp_path):
    with serving() as rig:
        play(rig, 3)
    table.write_text("stimulus,x,y,z,group\n" + "".join(f"s{i},{i % 5},{i // 5},{i},g{i % 2}\n" for i in (7, 3, 20)))
    np.save(tmp_path / "mine.npy", [[7.0], [3.0], [20.0]])
    with serving(features=tmp_path / "mine.npy") as rig:
        assert rig.next() in ("s3", "s7", "s20")
    stimuli = load(rig.file).stimuli
    for column in (stimuli.parameters["z"], np.ravel(*stimuli.features.values())):
        assert {row: value for row, value in enumerate(column) if value == value} == {3: 3, 7: 7, 20: 20}
    assert (stimuli.groups[0], stimuli.groups[3], stimuli.groups[20]) == ("", "g1", "g0")


def test_stimuli_listed_again_are_allowed_again_unless_the_user_banned_them(serving, table):
    whole = table.read_text()
    with serving() as rig:
        rig.do(m.Ban(("s19",)))
    table.write_text("".join(whole.splitlines(True)[:6]))
    with serving() as rig:
        assert len(rig.loop.status().guidance.banned) == 15
    table.write_text(whole)
    with serving() as rig:
        assert rig.loop.status().guidance.banned == {"s19"}


@pytest.mark.parametrize("listed", [True, False])
def test_row_codes_are_refused_once_rows_have_moved_but_may_grow_at_the_end(serving, table, monkeypatch, listed):
    from isoresponse.acquisition.sources.open_ephys import OpenEphys

    monkeypatch.setattr(OpenEphys, "_connect", lambda source: None)
    monkeypatch.setattr(OpenEphys, "_receive", lambda source: None)
    with serving(source="open-ephys?codes=1-5"):
        pass
    table.write_text(table.read_text() + "s20,9,9\n")
    with serving() as rig:
        assert rig.loop.feed.source._book[21] == "s20"
    table.write_text(table.read_text().replace("s7,", "new,8,8\ns7,"))
    with pytest.raises(InputError, match=r"moved to other rows.*s7"), serving(stimuli=table if listed else None):
        pass
    assert len(load(table.with_name("day.isor")).stimuli) == 21


def test_serve_runs_the_stimulus_check(serving, tmp_path, rng):
    (folder := tmp_path / "sounds").mkdir()
    for name, gain in (("a", 0.5), ("b", 0.4), ("loud", 9)):
        soundfile.write(folder / f"{name}.wav", (gain * rng.uniform(-1, 1, 1600)).clip(-1, 1), 16000)
    with serving(stimuli=folder) as rig:
        assert "clipped" in rig.notices[0] and "loud" in rig.notices[0]
        assert rig.ask(op="next", allowed=["a"])["file"] == str(folder / "a.wav")
