import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt

from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.audio import synthesise_speech
from isoresponse.plugins.prosody import FEATURES, Settings, measure, statistics
from isoresponse.plugins.prosody.classification import classify

TIMING = ["spoken_ratio", "utterance_s", "gap_s"]


def measured(samples, **settings):
    return measure(Sound(samples, 16000), Settings(**settings)).iloc[0]


@pytest.fixture(scope="module")
def speech():
    return synthesise_speech(20, seed=3, gap_s=0.6).samples


def test_timing_holds_in_noise_and_the_rest_is_left_empty(speech, rng):
    clean, noise = measured(speech), speech.std() * rng.normal(size=len(speech))
    noisy, lost = measured(speech + 0.316 * noise), measured(speech + 1.3 * noise)
    assert noisy[TIMING].tolist() == pytest.approx(clean[TIMING].tolist(), rel=0.05)
    assert noisy["snr_db"] == pytest.approx(10 - 10 * np.log10(clean["spoken_ratio"]), abs=1)
    assert np.isnan(noisy["jitter_pct"]) and "too noisy for mwc" in noisy["note"]
    assert lost[list(FEATURES)].isna().all() and lost["note"]


def test_a_muted_lead_in_is_not_taken_for_the_background(speech, rng):
    noisy = speech + 0.316 * speech.std() * rng.normal(size=len(speech))
    found, expected = measured(np.r_[1e-4 * rng.normal(size=32000), noisy]), measured(noisy)
    assert found[[*TIMING, "snr_db"]].tolist() == pytest.approx(expected[[*TIMING, "snr_db"]].tolist(), rel=0.06)


@pytest.mark.parametrize("hz", [50, 60, 100.1, 120])
def test_mains_hum_alone_is_not_speech(hz, rng):
    hum = sum(np.sin(2 * np.pi * hz * k * np.arange(80_000) / 16000) / k for k in range(1, 12))
    found = measured(0.05 * hum + 1e-3 * rng.normal(size=len(hum)))
    assert found[TIMING].isna().all() and "no speech found" in found["note"]


@pytest.mark.parametrize("gain", [-1, -0.6])
def test_an_inverted_channel_does_not_cancel_the_speech(speech, gain):
    talk = speech[:96_000]
    assert measured(np.c_[gain * talk, talk])[TIMING].tolist() == pytest.approx(measured(talk)[TIMING].tolist())


@pytest.mark.parametrize(("hz", "harmonics"), [(440, [1]), (1000, [1]), (2400, [1]), (523, [1, 3, 5, 7])])
def test_beeps_are_not_speech(speech, rng, hz, harmonics):
    times_s, talk = np.arange(64_000) / 16000, speech[:96_000]
    beeps = speech.std() * sum(np.sin(2 * np.pi * hz * k * times_s) / k for k in harmonics) * (times_s % 1 > 0.8)
    noise = 0.02 * speech.std() * rng.normal(size=160_000)
    assert "no speech found" in measured(beeps + noise[:64_000])["note"]
    found, expected = (measured(np.r_[gain * beeps, talk] + noise)[TIMING].tolist() for gain in (1, 0))
    assert found == pytest.approx(expected, rel=0.03)


def test_a_crowd_is_not_measured_as_the_speaker(speech):
    crowd = sum(synthesise_speech(20, seed=seed, pitch_hz=90 + 9 * seed).samples for seed in range(10, 16))
    found = measured(speech + crowd * 0.4 * speech.std() / crowd.std())
    assert found[TIMING].isna().all() and "other voices" in found["note"]


def test_rustling_is_not_speech_and_long_silence_counts(speech, rng):
    samples, talk = 1e-3 * rng.normal(size=480_000), speech[:96_000]
    samples[192_000:288_000] += talk
    rustle = sosfilt(butter(2, (300, 4000), "band", fs=16000, output="sos"), rng.normal(size=len(samples)))
    samples += 0.5 * talk.std() * rustle / rustle.std() * (np.arange(len(samples)) % 16000 < 9000)
    assert measured(samples)["spoken_ratio"] == pytest.approx(5 / 24, abs=0.04)


def test_a_speaker_who_turns_quieter_is_kept_unless_asked(speech):
    samples = speech * np.where(np.arange(len(speech)) < np.abs(speech[150_000:190_000]).argmin() + 150_000, 1, 0.2)
    kept, asked = measured(samples), measured(samples, interviewer_db=8)
    assert kept["spoken_ratio"] == pytest.approx(measured(speech)["spoken_ratio"], rel=0.05)
    assert kept["interviewer_s"] == 0 and "kept as the same voice" in kept["note"]
    assert asked["interviewer_s"] > 4 and f"{asked['interviewer_s']:.1f} s left out" in asked["note"]


def test_noise_alone_makes_no_groups_differ(rng):
    snr_db = np.r_[rng.uniform(10, 13, 20), rng.uniform(25, 45, 20)]
    table = pd.DataFrame(rng.normal(size=(40, 10)), columns=list(FEATURES))
    table = table.assign(speaker=np.arange(40).astype(str), group=np.repeat(["a", "b"], 20), snr_db=snr_db)
    table["power_std"] -= np.maximum(20 - snr_db, 0)
    table.loc[snr_db < 14, ["mwc", "jitter_pct", "shimmer_pct"]] = np.nan
    assert not statistics.group_tests(table)[0]["significant"].any()
    assert statistics.group_tests(table.assign(snr_db=50))[0]["significant"].any()
    assert classify(table, 40)["p"][0] > 0.1


def test_the_test_with_snr_is_an_analysis_of_covariance(rng):
    table = pd.DataFrame(rng.normal(size=(24, 10)), columns=list(FEATURES))
    table = table.assign(speaker=np.arange(24).astype(str), group=list("ab") * 12, snr_db=rng.uniform(15, 30, 24))
    table["snr_db"] -= 8 * (table["group"] == "a") * (table["snr_db"] > 23)
    table["mwc"] += table["snr_db"]
    x = np.column_stack([np.ones(24), table["snr_db"], table["group"] == "a"])
    weights, squares = np.linalg.lstsq(x, table["mwc"])[:2]
    found = statistics.group_tests(table, "anova")[0].set_index("feature").loc["mwc"]
    assert found["statistic"] == pytest.approx(weights[2] ** 2 / (squares[0] / 21 * np.linalg.inv(x.T @ x)[2, 2]))
    assert found["test"] == "ANOVA, controlling for SNR"


def test_fluent_reading_without_a_pause_is_not_taken_for_noise(data):
    table = measure([data / "audio" / "speech-lj" / f"LJ001-00{clip}.flac" for clip in ("04", "19", "23", "33")])
    assert (table["spoken_ratio"] > 0.85).all() and table["jitter_pct"].notna().all()
