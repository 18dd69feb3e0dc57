"""Playing sounds. The audio libraries load at the first sound, and nothing else needs them."""

from typing import Any

import numpy as np
from PyQt6.QtCore import QBuffer, QIODevice

from ...acquisition.sounds import Sound
from .notices import tell

_playing: list[Any] = []


def play(sound: Sound) -> bool:
    """Start a sound in place of any other, at its own level. Where that cannot be done, say why and return False."""
    stop_playing()
    try:
        from PyQt6.QtMultimedia import QAudioFormat, QAudioSink, QMediaDevices
    except ImportError as error:
        tell(f"Sounds cannot be played, because Qt's audio libraries did not load ({error}).", "warning")
        return False
    device = QMediaDevices.defaultAudioOutput()
    if device.isNull():
        tell("Sounds cannot be played, because this computer has no audio output.", "warning")
        return False
    form = QAudioFormat()
    form.setSampleFormat(QAudioFormat.SampleFormat.Int16)
    form.setChannelCount(2)
    form.setSampleRate(sound.rate_hz)
    if not device.isFormatSupported(form):
        form.setSampleRate(device.preferredFormat().sampleRate())
    buffer = QBuffer()
    buffer.setData(stereo_bytes(sound.resampled(form.sampleRate())))
    buffer.open(QIODevice.OpenModeFlag.ReadOnly)
    sink = QAudioSink(device, form)
    _playing[:] = sink, buffer
    sink.start(buffer)
    return True


def stop_playing() -> None:
    """Stop whatever is playing."""
    if _playing:
        _playing[0].stop()
        _playing.clear()


def stereo_bytes(sound: Sound) -> bytes:
    """Two interleaved channels of 16-bit samples, turned down if they would clip."""
    samples = sound.channels()
    pair = samples if samples.shape[1] == 2 else np.repeat(sound.mono().channels(), 2, axis=1)
    return (pair * (32767 / max(1.0, float(np.abs(pair).max(initial=0))))).astype(np.int16).tobytes()
