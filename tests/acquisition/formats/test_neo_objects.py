import sys

import neo
import numpy as np
import pytest
import quantities as pq

from isoresponse.acquisition import InputError, load


@pytest.fixture
def block(known):
    segment = neo.Segment()
    for unit, train in known.trains.items():
        segment.spiketrains.append(neo.SpikeTrain(train * 1000 * pq.ms, t_stop=33 * pq.s, name=str(unit), area="A1"))
    segment.epochs.append(neo.Epoch(known.onsets_s / 60 * pq.min, 100 * pq.ms, known.codes.astype(str), name="tones"))
    segment.epochs[0].array_annotate(frequency=known.codes * 1000.0)
    block = neo.Block("day 1")
    block.segments.append(segment)
    return block


def test_quantities_become_seconds_at_the_border(known, block):
    for source in (block, block.segments[0]):
        recording = load(source)
        known.check(recording)
        trial = recording.trials[0]
        assert type(trial.spikes.times_s) is np.ndarray and type(trial.onset_s) is float
        assert (trial.duration_s, *trial.observed_s) == pytest.approx((0.1, -1, 32))
    assert list(recording.stimuli.parameters["frequency"]) == [1000, 2000, 3000, 4000, 5000]
    assert recording.unit_labels["area"]["10"] == "A1"


def test_each_segment_can_be_a_trial_and_a_unit_can_be_absent_from_some(known):
    block = neo.Block()
    for number, code in enumerate(known.codes):
        segment = neo.Segment(stimulus=int(code))
        for name in ("1", "late")[: 1 + (number >= 10)]:
            segment.spiketrains.append(neo.SpikeTrain(np.arange(code) * 10, 300, "ms", t_start=-100, name=name))
        block.segments.append(segment)
    recording = load(block)
    known.check(recording)
    assert [trial.recorded is None for trial in recording.trials] == [False] * 10 + [True] * 20
    np.testing.assert_allclose([trial.observed_s for trial in recording.trials], [(-0.1, 0.3)] * 30)


def test_an_event_inside_each_segment_is_not_passed_over_for_the_segments_start(known):
    block = neo.Block()
    for code in known.codes:
        block.segments.append(segment := neo.Segment(stimulus=int(code)))
        segment.spiketrains.append(neo.SpikeTrain(500 + np.arange(code) * 10, 900, "ms", name="1"))
        segment.events.append(neo.Event([0.5] * pq.s, name="on"))
    with pytest.raises(InputError, match=r"--onset: on \(30\), segments"):
        load(block)
    known.check(load(block, onset="on"))


@pytest.mark.parametrize("ending", ["nix", "mat"])
def test_files_that_neo_wrote(known, block, tmp_path, ending):
    path = tmp_path / f"día 1.{ending}"
    if ending == "nix":
        pytest.importorskip("nixio")
        with neo.NixIO(str(path), "ow") as writer:
            writer.write_block(block)
    else:
        neo.NeoMatlabIO(str(path)).write_block(block)
    content = path.read_bytes()
    known.check(load(path))
    assert path.read_bytes() == content
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="is damaged"):
        load(path)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nixio", None)
    (tmp_path / "a.nix").write_bytes(bytes(100))
    with pytest.raises(InputError, match=r'pip install ".\[nix\]"'):
        load(tmp_path / "a.nix")


def test_other_objects_are_refused():
    with pytest.raises(InputError, match="A dict cannot be loaded"):
        load({})
