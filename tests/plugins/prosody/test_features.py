import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.audio import write_sound
from isoresponse.plugins.prosody import FEATURES, Settings, Turn, analyse, measure
from isoresponse.plugins.prosody.activity import relabelled
from isoresponse.plugins.prosody.features import gaps, perturbations, segment_edges, utterances
from isoresponse.plugins.prosody.tracking import tracks
from isoresponse.plugins.prosody.tracking.filtering import band_passed


def tone(pitch_hz):
    phase = 2 * np.pi * np.cumsum(pitch_hz) / 16000
    return 0.2 * sum(np.sin(k * phase) / k for k in range(1, 6))


@pytest.mark.parametrize(
    ("kind", "rate_hz", "pitch_hz", "jitter"),
    [("pulses", 16000, 110, 0.2), ("vowel", 44100, 200, 2.0), ("harmonics", 16000, 160, 1.0)],
)
def test_known_pauses_jitter_and_shimmer_are_recovered(voice, rng, kind, rate_hz, pitch_hz, jitter):
    samples, truth = voice(kind, rate_hz, pitch_hz, jitter, 5, rng, utterances=3)
    assert measure(Sound(samples, rate_hz)).iloc[0][list(truth)].to_dict() == pytest.approx(truth, rel=0.05)


def test_pitch_and_power_features_follow_their_definitions():
    pitch_hz = np.linspace(120, 240, 48000)
    power = 1 + 0.5 * np.sin(2 * np.pi * 2 * np.arange(48000) / 16000)
    found = measure(Sound(np.pad(tone(pitch_hz) * np.sqrt(power), 8000), 16000)).iloc[0]
    expected = {
        "pitch_range": 0.95 * 120 / 180,
        "pitch_std": pitch_hz.std() / 180,
        "power_std": power.std(),
        "mwc": 1,
        "pitch_mean_hz": 180,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=0.03)


def test_the_compiled_filter_is_scipys(rng):
    samples = rng.normal(size=3000)
    sections = np.vstack([butter(2, 50, "high", fs=16000, output="sos"), butter(2, 600, fs=16000, output="sos")])
    expected = sosfilt(sections, sosfilt(sections, samples)[::-1])[::-1]
    np.testing.assert_allclose(band_passed(samples, 16000, 50, 600), expected, atol=1e-9)


def test_equation_6_1_by_hand():
    np.testing.assert_allclose(perturbations(np.array([1, 1, 2, 1, 0, 1.0])), [100, 0])


def test_aperiodicity_is_the_share_of_noise(rng):
    noise = sosfilt(butter(4, (120, 450), "band", fs=16000, output="sos"), rng.normal(size=32000))
    clean = tone([200] * 32000)
    sounds = [Sound(clean + share * clean.std() * noise / noise.std(), 16000) for share in (0, 0.3)]
    found = [np.median(analyse(sound).tracks.aperiodicity) for sound in sounds]
    assert found == pytest.approx([0, 0.09 / 1.09], abs=0.03)


def test_mains_hum_is_neither_speech_nor_pitch(voice, rng):
    samples, truth = voice("vowel", 16000, 200, 0.5, 3, rng, utterances=3)
    found = analyse(Sound(samples + 0.01 * np.sin(2 * np.pi * 60 * np.arange(len(samples)) / 16000), 16000))
    assert np.nanpercentile(found.tracks.pitch_hz, 2) > 180
    assert found.rows()[0]["gap_s"] == pytest.approx(truth["gap_s"], rel=0.05)


def test_what_cannot_be_measured_is_empty_with_a_reason(cli, tmp_path, rng):
    steady = tone([150] * 32000)
    sounds = {
        "silent": np.zeros(16000),
        "one sample": np.ones(1),
        "noise": 0.1 * rng.normal(size=32000),
        "short": steady[:4000],
        "vowel": steady,
        "clipped": np.clip(8 * steady, -1, 1),
    }
    for name, samples in sounds.items():
        write_sound(tmp_path / "in" / f"{name}.wav", Sound(samples, 16000))
    assert cli("prosody", *(tmp_path / "in" / f"{name}.wav" for name in sounds), "--out", tmp_path / "out.csv")[0] == 0
    table = pd.read_csv(tmp_path / "out.csv").set_axis(list(sounds))
    assert list(table)[:11] == ["file", *FEATURES]
    empty = {name: set(row.index[row.isna()]) - {"snr_db"} for name, row in table.iterrows()}
    assert empty == dict.fromkeys(sounds, frozenset(FEATURES)) | {
        "vowel": {"gap_s"},
        "clipped": {"gap_s", "power_std", "shimmer_pct"},
    }
    assert "clipped" in table.loc["clipped", "note"]


def test_the_interviewer_is_left_out(interview):
    found = analyse(interview)
    for turn in found.turns:
        assert turn.who == ("interviewer" if (turn.start_s + turn.stop_s) / 2 % 10.6 < 1.7 else "subject")
    everyone = found.with_settings(Settings(interviewer_db=np.inf))
    assert {turn.who for turn in everyone.turns} == {"subject"}
    assert found.rows()[0]["pitch_range"] < 0.6 * everyone.rows()[0]["pitch_range"]


def test_hangover_bridges_only_short_pauses():
    burst = tone([150] * 9600)
    sound = Sound(np.concatenate([burst, np.zeros(2400), burst, np.zeros(4800), burst]), 16000)
    assert [len(analyse(sound, Settings(hangover_s=s)).turns) for s in (0.1, 0.2, 0.4)] == [3, 2, 1]


def test_utterances_gaps_and_segments_by_hand():
    turns = [Turn(1, 2), Turn(2.5, 2.8), Turn(3, 4), Turn(4.2, 4.4, "interviewer"), Turn(5, 6), Turn(9.5, 11)]
    assert utterances(turns).tolist() == [[1, 2], [3, 4], [5, 6], [9.5, 11]]
    assert gaps(turns).tolist() == [[2, 3]]
    assert segment_edges([Turn(2, 302)], 310) == [2, 122, 242, 307]
    assert segment_edges([Turn(2, 250)], 252) == [2, 122, 250]
    assert segment_edges([Turn(400, 420)], 900) == [363, 483]


def test_relabelling_is_painting(rng):
    turns, painted = [], np.full(40, "silence", object)
    for _ in range(200):
        start, stop = sorted(rng.choice(41, 2, replace=False))
        painted[start:stop] = who = rng.choice(["subject", "interviewer", "silence"])
        turns, read = relabelled(turns, start, stop, who), np.full(40, "silence", object)
        for turn in turns:
            read[turn.start_s : turn.stop_s] = turn.who
        assert read.tolist() == painted.tolist()


def test_pieces_level_and_channel_do_not_change_the_features(interview, monkeypatch):
    samples = interview.read(0, 21).samples
    whole = measure(Sound(samples, 16000))[list(FEATURES)]
    monkeypatch.setattr(tracks, "_PIECE_S", 6.0)
    stereo = Sound(np.column_stack([samples[::-1], 0.02 * samples + 0.1]), 16000)
    np.testing.assert_allclose(measure(stereo, Settings(channel=2))[list(FEATURES)], whole, rtol=0.03)
    with pytest.raises(InputError, match="no channel 3"):
        measure(stereo, Settings(channel=3))


def test_odd_signals_give_ordered_cycles_inside_the_sound(rng):
    for length in (2, 79, 81, 700, 5000, 9001):
        pitch_hz = np.full(length, rng.choice([41, 55, 590, 1150]))
        samples = tone(pitch_hz) * (rng.random(length) > rng.choice([0, 0.3]))
        cycles = analyse(Sound(samples, 16000), Settings(pitch_range_hz=(40, 1200))).tracks.cycles
        assert (np.diff(cycles["start_s"]) > 0).all()
        assert ((cycles["start_s"] >= 0) & (cycles["start_s"] < length / 16000)).all()


def test_pitch_agrees_with_a_laryngograph(data):
    true, found = [], []
    for path in sorted((data / "audio" / "pitch-fda").glob("*.flac"))[::8]:
        reference, pitch_hz = pd.read_csv(path.with_suffix(".f0.csv"))["f0_hz"], analyse(path).tracks.pitch_hz[::3]
        true += list(reference[: len(pitch_hz)])
        found += list(np.nan_to_num(pitch_hz[: len(reference)]))
    true, found = np.array(true), np.array(found)
    both = (true > 0) & (found > 0)
    assert np.mean((true > 0) != (found > 0)) < 0.05
    assert np.mean(abs(found[both] / true[both] - 1) > 0.2) < 0.015
