import json
from contextlib import ExitStack, closing

import pytest

from isoresponse.acquisition import InputError
from isoresponse.app.live.rig_server.protocol import LONGEST_LINE
from isoresponse.app.live.rig_server.server import MOST_CLIENTS, RigServer, check_address

TRIAL = json.dumps({"op": "trial", "id": 1, "stimulus": "a", "spikes": {}}).encode() + b"\n"


@pytest.fixture
def listening():
    with ExitStack() as stack:

        def listen(token=None):
            server, served = stack.enter_context(closing(RigServer("127.0.0.1", 0, token))), []
            server.start(lambda request: served.append(request) or {}, lambda error: None)
            return server.address, served

        yield listen


def test_a_malformed_or_oversized_line_gets_one_error_and_the_next_line_is_served(listening, wire):
    address, served = listening()
    ask = wire(address)
    assert "not JSON" in ask(b"hello\n")["error"]
    assert "16 MiB" in ask(b" " * (LONGEST_LINE + 1))["error"]  # refused before its end has been sent
    assert not served
    assert ask(TRIAL + b'{"op": "status"}\n') == {"ok": True}
    assert [type(request).__name__ for request in served] == ["StatusRequest"]


@pytest.mark.parametrize("path", [b"/", b"/" + b"a" * LONGEST_LINE], ids=["short", "oversized"])
def test_a_browser_cannot_post_a_trial(listening, wire, path):
    address, served = listening()
    ask = wire(address)
    ask.link.sendall(b"POST " + path + b" HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n\r\n\n" + TRIAL)
    replies = ask.lines.readlines()
    assert len(replies) == 1 and b"web browser" in replies[0]
    assert not served


def test_stalled_clients_block_nobody_and_never_displace_a_rig(listening, wire):
    address, _ = listening()
    rig = wire(address)
    assert rig(op="status")["ok"]
    for _ in range(MOST_CLIENTS + 5):
        wire(address).link.sendall(b'{"op": "tri')
    deaf = wire(address).link
    deaf.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            deaf.send(b"?" * 200 + b"\n")
    assert wire(address)(op="status")["ok"] and rig(op="status")["ok"]


def test_a_token_must_be_in_every_request(listening, wire):
    address, served = listening("sécret-word")
    for token in (None, "", "sécret-wore", 5, ["sécret-word"]):
        ask = wire(address)
        assert ask(op="status", token="sécret-word")["ok"]
        assert "token is missing or wrong" in ask(op="status", token=token)["error"]
        assert ask.lines.readline() == b""
    assert len(served) == 5


def test_only_loopback_needs_no_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        check_address(host, 5000, None)
    for host in ("", "0.0.0.0", "::", "192.0.2.7", "rig.example"):
        check_address(host, 5000, "long enough")
        for token in (None, "", "short"):
            with pytest.raises(InputError, match="needs a token"):
                check_address(host, 5000, token)


def test_a_port_in_use_is_named(listening):
    (host, port), _ = listening()
    with pytest.raises(InputError, match=f"port {port}.*another port"):
        RigServer(host, port, None)
