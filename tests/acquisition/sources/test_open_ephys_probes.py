import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from isoresponse.acquisition.sources.open_ephys import EVENT


def test_a_choice_of_node_keeps_the_probe_s_sync_wave_off_the_same_line(bench):
    rig, number = bench("line=1&node=105"), 0

    def with_sync(messages):
        nonlocal number
        content = json.loads(messages[-1][1])["content"]
        if rig.blocks % 7 == 0:
            sync = {"type": "event", "content": {"type": 3, "source_node": 100, "sample_num": content["sample_num"]}}
            messages = [[EVENT, json.dumps(sync).encode(), bytes([0, 1, 1, *[0] * 7])], *messages]
        for frames in messages:
            number += 1
            yield [frames[0], json.dumps(json.loads(frames[1]) | {"message_num": number}).encode(), frames[2]]

    for trial in range(8):
        rig.trial(trial, 1 + 0.5 * trial)
    rig.run(8, with_sync)
    wiring = rig.source.wiring()
    assert (rig.lost(), wiring.onsets, wiring.pulses) == (set(), 8, {(105, 1): 8, (100, 1): 57})


@pytest.fixture
def gui():
    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.asked.append((self.command, self.path, body and json.loads(body)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.answer)

        do_PUT = do_GET

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.asked, server.answer = [], b'{"mode": "ACQUIRE"}'
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_the_http_api_gives_a_warning_and_takes_each_stimulus_s_id(gui, bench):
    rig = bench(f"http={gui.server_port}")
    for trial, (answer, said) in enumerate(
        [(gui.answer, "not recording"), (b'{"mode": "RECORD"}', ""), (b"<html>", "does not answer")]
    ):
        gui.answer, give_up = answer, time.monotonic() + 30
        rig.trial(trial, 0.2 + trial)
        rig.run(1 + trial)
        while said not in (warning := rig.source.link().warning) or bool(said) != bool(warning):
            assert time.monotonic() < give_up
            time.sleep(0.01)
        while sum(method == "PUT" for method, _, _ in gui.asked) <= trial:
            assert time.monotonic() < give_up
            time.sleep(0.01)
    assert [body["text"] for _, _, body in gui.asked if body] == [
        f"isoresponse id={n} stimulus=s{n + 1}" for n in range(3)
    ]
    assert {request[:2] for request in gui.asked} == {("GET", "/api/status"), ("PUT", "/api/message")}
