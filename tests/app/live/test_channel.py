import pickle
import socket
import struct
import threading
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue

import pytest

from isoresponse.app.live import messages as m
from isoresponse.app.live.ipc.channel import CLOSED, dial
from isoresponse.app.live.ipc.listener import Listener
from isoresponse.app.live.loop.main import LONGEST_BACKLOG, Subscribers

KEY = b"k" * 32


@pytest.fixture
def discovery():
    inbox = SimpleQueue()
    with closing(Subscribers(inbox)) as subscribers, closing(Listener("127.0.0.1", 0)) as listener:
        listener.start(lambda link: subscribers.admit(link, KEY))
        yield listener.address, subscribers, inbox


class Marker:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_without_the_key_nothing_is_unpickled_or_told(discovery, tmp_path):
    (address, subscribers, inbox), heard = discovery, SimpleQueue()
    subscribers.tell(m.Working(0.5, "private"))
    with socket.create_connection(address) as link:
        data = pickle.dumps(Marker(tmp_path / "unpickled"))
        link.sendall(struct.pack("!i", len(data)) + data)
        link.shutdown(socket.SHUT_WR)
        assert b"private" not in link.makefile("rb").read()
    for key, expected in ((b"wrong", CLOSED), (KEY, m.Working(0.5, "private"))):
        with closing(dial(address[1], key, heard.put)) as channel:
            channel.send(m.AddNote(key.decode()))
            channel.start()
            assert heard.get(timeout=60) == expected
            if key == KEY:
                assert inbox.get(timeout=60) == m.AddNote(KEY.decode())
    assert not (tmp_path / "unpickled").exists()


def test_a_frozen_window_blocks_nothing_and_gets_the_latest_when_it_thaws(discovery, until):
    (address, subscribers, _), thaw, heard = discovery, threading.Event(), []
    with closing(dial(address[1], KEY, lambda update: (heard.append(update), thaw.wait()))) as window:
        window.start()
        subscribers.tell(m.Working(0, ""))
        until(lambda: heard)
        for step in range(1, 2001):
            subscribers.tell(m.Working(step / 2000, "x" * 20_000))
            subscribers.tell(m.Notice("y" * 20_000))
        assert subscribers._channels[0].backlog <= LONGEST_BACKLOG + 1
        thaw.set()
        until(lambda: any(getattr(update, "share", 0) == 1 for update in heard))
