from dataclasses import fields

import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.sources import LslSpec, OpenEphysSpec, SpikeGlxSpec, check_spec
from isoresponse.acquisition.sources.codes import TtlDecoder, code_book


@pytest.mark.parametrize(
    "spec",
    [OpenEphysSpec(), OpenEphysSpec("rig-pc", 6000, 1, range(2, 10), "id", 0), LslSpec(), LslSpec("a?b c", "m&=+")],
)
def test_a_spec_reads_back_from_its_text(spec):
    assert check_spec(str(spec)) == spec


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("intan", "Unknown source"),
        ("open-ephys://a:99999", "not an address"),
        ("open-ephys?line=0", "from 1 to 64"),
        ("open-ephys?codes=9-2", "codes=2-9"),
        ("open-ephys?codes=1-4&line=2", "both the trigger"),
        ("open-ephys?lead=nan", "seconds"),
        ("lsl?line=1", "Unknown source option"),
        ("rig://x", "no address"),
    ],
)
def test_a_bad_spec_gets_its_cause(text, said):
    with pytest.raises(InputError, match=said):
        check_spec(text)


def test_random_specs_are_read_or_refused(rng):
    names = sorted({field.name for kind in (LslSpec, OpenEphysSpec, SpikeGlxSpec) for field in fields(kind)})
    values = [
        "",
        "0",
        "1",
        "8",
        "-1",
        "0.5",
        "1e9",
        "nan",
        "2-9",
        "9-2",
        "0-63",
        "1,3-4",
        "id",
        "end",
        "obx0",
        "%",
        "²",
        "\0",
    ]
    read = 0
    for _ in range(4000):
        options = "&".join(f"{rng.choice(names)}={rng.choice(values)}" for _ in range(rng.integers(4)))
        address = rng.choice(["", "", "://", "://x:1", "://:", f"://{rng.choice(values)}"])
        try:
            spec = check_spec(f"{rng.choice(['lsl', 'open-ephys', 'spikeglx'])}{address}?{options}")
        except InputError:
            continue
        read += bool(options)
        assert check_spec(str(spec)) == spec
    assert read > 50


def test_codes_are_rows_unless_numeric_ids_make_that_doubtful():
    assert code_book(["b", "a"], None) == {1: "b", 2: "a"}
    assert code_book(["1", "2"], None) == {1: "1", 2: "2"}
    assert code_book(["20", "10"], "id") == {20: "20", 10: "10"}
    with pytest.raises(InputError, match="by=id or by=row"):
        code_book(["0", "1"], None)
    with pytest.raises(InputError, match="need 3 TTL lines"):
        code_book(list("abcd"), None, range(1, 3))


def test_bits_that_land_a_sample_apart_make_one_code_and_a_bounce_one_onset():
    coded, plain = TtlDecoder(None, range(1, 4)), TtlDecoder(1, None)
    for event in ((1.0, 1, True, 1), (1.00003, 3, True, 5), (1.1, 1, False, 4), (1.10003, 3, False, 0)):
        coded.event(*event)
    for event in ((1.0, 1, True, 1), (1.0, 1, False, 0), (1.001, 1, True, 1)):
        plain.event(*event)
    assert (coded.onsets(2), plain.onsets(2)) == ([(1.0, 5)], [(1.0, None)])
