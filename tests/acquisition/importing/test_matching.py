"""From events to trials. `known.check` fails if any label has shifted."""

import numpy as np
import pytest

from isoresponse.acquisition import Choices, InputError, NeedsChoices, inspect, load, save_choices

LINES = {"onset": "line 1", "stimulus": "lines 2-4"}


def pulses(times_s):
    return [(round(time_s * 30000) + 300 * (1 - state), 1, state) for time_s in sorted(times_s) for state in (1, 0)]


def playlist(path, ids, header="stimulus\n"):
    path.write_text(header + "".join(f"{name}\n" for name in ids))
    return path


def test_without_choices_the_channels_are_listed(known, tmp_path):
    node = known.write_open_ephys(tmp_path)
    with pytest.raises(NeedsChoices, match=r"--onset: line 1 \(30\), line 2"):
        load(node)
    with pytest.raises(NeedsChoices, match="what names the stimulus"):
        load(node, onset="line 1")


def test_a_code_spread_over_bit_changes_on_one_sample_is_one_code(known, tmp_path):
    known.check(load(known.write_open_ephys(tmp_path / "strobed"), **LINES), "E1#1")
    node = known.write_open_ephys(tmp_path / "bare", [(at, line - 1, up) for at, line, up in known.edges() if line > 1])
    known.check(load(node, onset="word"), "E1#1")


def test_an_edge_delivered_twice_is_one_trial(known, tmp_path):
    edges = known.edges()
    recording = load(known.write_open_ephys(tmp_path, [edges[0], *edges]), **LINES)
    known.check(recording, "E1#1")
    assert "delivered twice were counted once: 1" in recording.remarks[0]


def test_an_edge_that_bounces_is_one_trial(known, tmp_path):
    node = known.write_open_ephys(tmp_path, [(29990, 1, 1), (29995, 1, 0), *pulses(known.onsets_s)])
    known.check(load(node, onset="line 1", playlist=playlist(tmp_path / "p.csv", known.codes)), "E1#1")


def test_unpaired_edges_cost_no_trial(known, tmp_path):
    edges = [(5, 1, 0)] + [edge for edge in known.edges() if edge[:2] != (90300, 1)]
    recording = load(known.write_open_ephys(tmp_path, edges), **LINES)
    known.check(recording, "E1#1")
    assert "unpaired edges on line 1 (1 rising and 1 falling)" in recording.remarks[0]


@pytest.mark.parametrize("header", ["", "Stimulus\n", "Day 1\n\nfile\n"])
def test_a_playlist_gives_the_order(known, tmp_path, header):
    node = known.write_open_ephys(tmp_path, pulses(known.onsets_s))
    known.check(load(node, playlist=playlist(tmp_path / "order.txt", known.codes, header)), "E1#1")


@pytest.mark.parametrize(
    ("extra", "lost", "remark", "fix"),
    [
        ([7.4], [], "fit no row of the playlist, and were left out: 8.", {"skip_onsets": "8"}),
        ([], [11], "have no trial: 12.", {"skip_rows": [12]}),
        ([7.4], [11], "have no trial: 12.", {"skip_onsets": 8, "skip_rows": 12}),
    ],
)
def test_a_pulse_more_or_fewer_never_shifts_the_labels(known, tmp_path, extra, lost, remark, fix):
    node = known.write_open_ephys(tmp_path, pulses([*np.delete(known.onsets_s, lost), *extra]))
    order = playlist(tmp_path / "order.csv", known.codes)
    known.check(recording := load(node, playlist=order), "E1#1", 30 - len(lost))
    assert recording.remarks[-1].endswith(remark)
    known.check(load(node, playlist=order, **fix), "E1#1", 30 - len(lost))


def test_a_pulse_lost_at_either_end_of_a_fixed_order_is_asked_about(known, tmp_path):
    node = known.write_open_ephys(tmp_path, pulses(known.onsets_s[:-1]))
    order = playlist(tmp_path / "order.csv", known.codes)
    with pytest.raises(NeedsChoices, match=r"29 onsets.*first and the last"):
        load(node, playlist=order)
    known.check(load(node, playlist=order, skip_rows=30), "E1#1", 29)


def test_an_unknown_heading_is_not_taken_for_a_stimulus(known, tmp_path):
    node = known.write_open_ephys(tmp_path, pulses([0.1, *known.onsets_s]))
    with pytest.raises(InputError, match="'Reiz', which occurs nowhere else"):
        load(node, playlist=playlist(tmp_path / "order.csv", known.codes, "Reiz\n"))


def test_a_playlists_columns_can_name_the_stimulus_together(known, tmp_path):
    node = known.write_open_ephys(tmp_path, pulses(known.onsets_s))
    order = playlist(tmp_path / "order.csv", [f"{code // 2};{code % 2},5" for code in known.codes], "Size;gain\n")
    recording = load(node, playlist=order, stimulus="size+gain")
    size, gain = recording.stimuli.parameters.values()
    known.check(recording, "E1#1", code=dict(zip(recording.stimuli.ids, 2 * size + gain - 0.5, strict=True)).get)


@pytest.mark.parametrize("lag_s", [-0.1, 0, 0.05])
def test_a_lost_message_or_pulse_costs_only_its_own_trial(known, tmp_path, lag_s):
    messages = [
        (onset + lag_s, f"trial {onset} stim={code} go")
        for onset, code in zip(known.onsets_s, known.codes, strict=True)
    ]
    messages = [*messages[:4], (5.2, "reward"), *messages[5:]]
    node = known.write_open_ephys(tmp_path, pulses(np.delete(known.onsets_s, 20)), messages=messages)
    recording = load(node, onset="line 1", stimulus="MessageCenter", codes="*stim={} *")
    known.check(recording, "E1#1", 28)
    assert "Onsets with no stimulus were left out: 5." in recording.remarks


@pytest.mark.parametrize(
    ("lag_s", "lost", "stray_s", "trials"),
    [(-0.2, [], 7.9, 29), (0.2, [], 8.1, 29), (-0.2, [7], 8.3, 29), (-0.2, [], 8.5, 30)],
)
def test_a_stray_pulse_never_takes_another_pulses_code(known, tmp_path, lag_s, lost, stray_s, trials):
    times_s = known.onsets_s + lag_s
    times_s[20] += lag_s / 2  # a late message is no fault of its pulse
    messages = list(zip(times_s, map(str, known.codes), strict=True))
    node = known.write_open_ephys(tmp_path, pulses([*np.delete(known.onsets_s, lost), stray_s]), messages=messages)
    known.check(load(node, onset="line 1", stimulus="MessageCenter"), "E1#1", trials)


@pytest.mark.parametrize("lag_s", [-0.5, -0.9])
def test_codes_that_could_belong_to_either_onset_are_asked_about(known, tmp_path, lag_s):
    node = known.write_open_ephys(
        tmp_path, messages=list(zip(known.onsets_s + lag_s, map(str, known.codes), strict=True))
    )
    with pytest.raises(NeedsChoices, match="--pairing before or --pairing after"):
        load(node, onset="line 1", stimulus="MessageCenter")
    known.check(load(node, onset="line 1", stimulus="MessageCenter", pairing="before"), "E1#1")


def test_one_channel_can_carry_both_the_onset_mark_and_the_code(known, tmp_path):
    rows = "".join(
        f"{t - 0.02},{code}\n{t},200\n{t + 0.3},201\n" for t, code in zip(known.onsets_s, known.codes, strict=True)
    )
    (tmp_path / "strobes.csv").write_text("time_s,code\n" + rows)
    choices = {"events": tmp_path / "strobes.csv", "onset": "events"}
    phy = known.write_phy(tmp_path / "phy")
    known.check(load(phy, **choices, onset_codes=200, stimulus="events", codes="1-99"))
    known.check(load(phy, **choices, onset_codes="1-5", offset=0.02))


@pytest.mark.parametrize("name", ["{}", "tone{:03d}"])
def test_codes_find_their_files_in_a_folder_of_sounds(known, tmp_path, name):
    (sounds := tmp_path / "sounds").mkdir()
    for code in range(1, 8):
        (sounds / f"{name.format(code)}.wav").touch()
    recording = load(known.write_open_ephys(tmp_path / "node"), **LINES, stimuli=sounds)
    known.check(recording, "E1#1", code=lambda name: int(name[-1]))
    assert (recording.stimuli.kind, len(recording.stimuli)) == ("sound", 7)


def test_a_code_column_outranks_ids_and_unknown_codes_are_named(known, tmp_path):
    node, table = known.write_open_ephys(tmp_path), tmp_path / "list.csv"
    table.write_text("stimulus,Code,level\n" + "".join(f"{6 - code},{code},1\n" for code in range(1, 6)))
    recording = load(node, **LINES, stimuli=table)
    known.check(recording, "E1#1", code=lambda name: 6 - int(name))
    assert list(recording.stimuli.parameters) == ["level"]
    table.write_text("stimulus\n1\n2\n3\n4\n")
    with pytest.raises(InputError, match="Unknown stimulus '5'"):
        load(node, **LINES, stimuli=table)


def test_a_sorter_and_open_ephys_count_from_different_starts(known, tmp_path):
    node = known.write_open_ephys(tmp_path / "node", first=45678)
    known.check(load(known.write_phy(tmp_path / "phy"), events=node, **LINES))


def test_a_clock_that_restarts_keeps_each_part_with_its_own_events(known, tmp_path):
    node = known.write_open_ephys(tmp_path / "node", first=9000)
    del known.trains[10]
    known.write_open_ephys(node, experiment=2)
    recording = load(node, **LINES)
    known.check(recording, "E1#1", 60)
    assert [trial.recorded is None for trial in recording.trials] == [True] * 30 + [False] * 30
    assert recording.trials[30].observed_s[0] == pytest.approx(-1)
    phy = known.write_phy(tmp_path / "phy")
    with pytest.raises(NeedsChoices, match="has 2 parts"):
        load(phy, events=node, **LINES)
    known.check(load(phy, events=node, part=1, **LINES))


def test_a_clock_that_resets_inside_a_list_of_pulses_is_named(known, tmp_path):
    times = playlist(tmp_path / "pulses.txt", [*known.onsets_s[:20], *known.onsets_s[:10] + 0.5], "")
    with pytest.raises(InputError, match="clock resets at event 21"):
        load(known.write_phy(tmp_path / "phy"), events=times, playlist=playlist(tmp_path / "p.csv", known.codes))


def test_saved_choices_use_each_recordings_own_playlist_and_leave_repairs_behind(known, tmp_path):
    first = known.write_open_ephys(tmp_path / "day1" / "node", pulses([0.5, *known.onsets_s]))
    order = playlist(tmp_path / "day1" / "order.csv", known.codes)
    save_choices(Choices(onset="line 1", playlist=order, skip_onsets=(1,)), first, tmp_path / "rig.json")
    known.check(load(first, choices=tmp_path / "rig.json"), "E1#1")
    second = known.write_open_ephys(tmp_path / "day2" / "node", pulses(known.onsets_s[5:]))
    with pytest.raises(InputError, match=r"day2.order\.csv does not exist"):
        load(second, choices=tmp_path / "rig.json")
    playlist(tmp_path / "day2" / "order.csv", known.codes[5:])
    known.check(load(second, choices=tmp_path / "rig.json"), "E1#1", 25)
    assert inspect(second, choices=tmp_path / "rig.json").counts()["trials"] == 25


def test_choices_saved_by_version_1_still_open_and_newer_ones_are_refused(known, tmp_path):
    node, path = known.write_open_ephys(tmp_path), tmp_path / "rig.json"
    path.write_text('{"version": 1, "recording": "old", "choices": {"onset": "line 1", "stimulus": "lines 2-4"}}')
    known.check(load(node, choices=path), "E1#1")
    path.write_text(path.read_text().replace(": 1,", ": 2,"))
    with pytest.raises(InputError, match="newer"):
        load(node, choices=path)
