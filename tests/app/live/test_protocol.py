import json

import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.sources.base import TrialKey
from isoresponse.app.live.rig_server.protocol import NextRequest, decode, parse

TRIAL = {"op": "trial", "id": 17, "stimulus": "c017", "spikes": {"u1": [0.031, 0.012], "u2": [], "u3": [0.02]}}


def read(request):
    return parse(decode(request if isinstance(request, bytes) else json.dumps(request).encode()))


def test_a_trial_is_put_in_time_order_and_keeps_its_silent_units():
    request = read(TRIAL | {"observed": [-0.1, 1], "run": "r"})
    assert request.key == TrialKey("r", 17)
    assert (request.trial.units, request.trial.observed_s) == (("u1", "u2", "u3"), (-0.1, 1.0))
    assert request.trial.spikes.times_s.tolist() == [0.012, 0.02, 0.031]
    assert request.trial.spikes.unit.tolist() == [0, 2, 0]


def test_what_matlab_and_windows_write_is_understood():
    trial = read(b'\xef\xbb\xbf{"op":"trial","id":1e+06,"stimulus":7,"spikes":{"a":0.5,"b":null,"c":[]}}\r\n').trial
    assert (trial.stimulus, trial.units, trial.spikes.times_s.tolist()) == ("7", ("a", "c"), [0.5])
    assert read(b'{"op":"trial","id":1,"stimulus":"s","values":{"a":NaN,"b":null,"c":-2}}').trial.units == ("c",)
    assert read({"op": "next", "units": "u1", "allowed": [1, 2]}) == NextRequest(units=("u1",), allowed=("1", "2"))
    assert read({"op": "played", "id": 3, "stimulus": "s", "run": ""}).play.key == TrialKey("", 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"op": "trail"}, "Use one of: next, trial"),
        ({"id": None}, '"id" is missing'),
        ({"id": True}, "whole number"),
        ({"id": 1.5}, "whole number"),
        ({"id": 10**30}, "whole number"),
        ({"stimulus": "\ud800"}, "not JSON"),
        ({"stimulus": "a\nb"}, "printable text"),
        ({"observd": [0, 1]}, 'no field "observd"'),
        ({"observed": [1, 0]}, "start below stop"),
        ({"duration": 0}, "above 0"),
        ({"spikes": None}, 'either "spikes"'),
        ({"values": {"u1": 1}}, 'either "spikes"'),
        ({"spikes": {"u1": ["0.1"]}}, 'got "0.1"'),
        ({"spikes": {"u1": [True]}}, "got true"),
        ({"spikes": {"u1": [[0.1]]}}, "flat list"),
        ({"spikes": {"u1": [float("nan")]}}, "got NaN"),
        ({"spikes": {"u1": [10**400]}}, "in seconds"),
        ({"spikes": {"": []}}, "A unit's id"),
        ({"spikes": None, "values": {"u1": float("inf")}}, "finite number"),
    ],
)
def test_each_mistake_is_named(change, message):
    with pytest.raises(InputError, match=message):
        read(TRIAL | change)


@pytest.mark.parametrize("line", [b"\n", b"[]", b"\xff{}", b"[" * 100_000, b'{"op":"next","op":"status"}'], ids=len)
def test_what_is_no_request_is_refused(line):
    with pytest.raises(InputError):
        read(line)


def test_mangled_requests_raise_nothing_but_a_short_input_error(rng):
    odd = [None, True, -1, 1e308, 2**70, "", "x" * 999, "\x00", [], [[]], [None], {}, {"a": {}}, [1, 2], float("nan")]
    requests = [TRIAL, {"op": "next"}, {"op": "status"}, {"op": "played", "id": 1, "stimulus": "a"}]
    fields = ["op", "id", "run", "stimulus", "spikes", "values", "observed", "duration", "units", "allowed", "goal"]
    refused = 0
    for attempt in range(4000):
        value = odd[rng.integers(len(odd))]
        request = requests[attempt % 4] | {str(rng.choice(fields)): {"u": value} if rng.random() < 0.3 else value}
        line = bytearray(json.dumps(request).encode())
        if rng.random() < 0.3:
            line[rng.integers(len(line))] = rng.integers(256)
        try:
            read(bytes(line))
        except InputError as error:
            refused += 1
            assert len(str(error)) < 300
    assert 2000 < refused < 4000
