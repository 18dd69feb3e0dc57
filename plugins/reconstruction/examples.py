"""Synthesised speech to try the tool on."""

from ..audio import SYNTHESISED, Audio, open_audio, synthesise_speech


def one_voice(count: int = 8, duration_s: float = 10.0, seed: int = 1) -> list[Audio]:
    """Different utterances of one synthesised voice. Seeds run on from `seed`."""
    sounds = (synthesise_speech(duration_s, seed=seed + number) for number in range(count))
    return [open_audio(sound, name=f"{SYNTHESISED} {seed + number}") for number, sound in enumerate(sounds)]


def utterance() -> list[Audio]:
    """The same voice, saying something that `one_voice` does not."""
    return one_voice(1, 4.0, seed=100)
