import numpy as np
import pytest

from isoresponse.acquisition import InputError, NeedsChoices, inspect, load


@pytest.fixture
def phy(known, tmp_path):
    folder = known.write_phy(tmp_path / "sorted données")
    (known.write_tables(tmp_path) / "trials.csv").rename(folder / "trials.csv")
    return folder


def test_noise_is_counted_by_inspect_but_left_out_of_the_recording(known, phy):
    (phy / "cluster_KSLabel.tsv").write_text("cluster_id\tKSLabel\n1\tmua\n2\tgood\n10\tgood\n")
    (phy / "cluster_group.tsv").write_text("cluster_id\tgroup\n1\t\n\tnoise\n2\tNoise\n99\tgood\n")
    (phy / "cluster_Amplitude.tsv").write_text("cluster_id\tAmplitude\n")
    assert inspect(phy).units == {"1": 90, "2": 300, "10": 300}
    recording = load(phy)
    known.check(recording)
    assert recording.unit_labels["quality"] == {"1": "mua", "10": "good"}
    spikes = recording.trials[0].spikes
    np.testing.assert_allclose(spikes.times_s[spikes.unit == recording.units.index("10")], known.trains[10])
    assert "no cluster id were ignored: 1" in recording.remarks[0]
    assert load(phy, keep_noise=True).units == ("1", "2", "10")


def test_params_are_never_run_and_a_missing_rate_is_asked_for(known, phy):
    (phy / "params.py").write_bytes(
        f"# Jos\xe9\nopen(r'{phy.parent / 'ran'}', 'w')\nsample_rate = 3e4 # Hz\n".encode("cp1252")
    )
    known.check(load(phy))
    assert not (phy.parent / "ran").exists()
    (phy / "params.py").write_text("sample_rate = 300")
    with pytest.raises(NeedsChoices, match="may be cut short"):
        load(phy)
    known.check(load(phy / "params.py", sample_rate=30000))


@pytest.mark.parametrize("kind", [np.int64, np.uint64, np.float64])
def test_spikes_that_are_unsorted_negative_or_past_the_end(known, phy, rng, kind):
    samples, units = known.spikes()
    order = rng.permutation(len(samples) + 2)
    np.save(phy / "spike_times.npy", np.r_[samples, -20, 40 * 30000][order].astype(kind))
    np.save(phy / "spike_clusters.npy", np.r_[units, 2, 2**31][order])
    (phy / "params.py").write_text("dat_path = 'raw.dat'\nn_channels_dat = 1\ndtype = 'int16'\nsample_rate = 30000\n")
    (phy / "raw.dat").write_bytes(bytes(2 * 33 * 30000))
    recording = load(phy)
    known.check(recording)
    assert recording.trials[0].spikes.times_s[0] == -20 / 30000 and recording.trials[-1].observed_s == (-30, 3)
    assert "negative times" in recording.remarks[0] and "past the end" in recording.remarks[1]


def test_arrays_of_different_lengths_are_named(phy):
    np.save(phy / "spike_clusters.npy", np.zeros(5, int))
    with pytest.raises(InputError, match=r"has 690 spikes and spike_clusters\.npy has 5"):
        load(phy)


def test_a_sample_rate_that_contradicts_params_is_refused(phy):
    with pytest.raises(NeedsChoices, match="gives 30000 Hz, not 25000"):
        load(phy, sample_rate=25000)
