"""Speech-like babble from a formant synthesiser, for trying the tools without recordings of one's own."""

import numpy as np

from ...acquisition.sounds import Sound
from .files import Audio, open_audio
from .spectra import framed, periodic_hann

SYNTHESISED = "Synthesised speech"
"""How the interface marks anything made here."""

_RATE_HZ = 16_000
_HOP, _FRAME, _FFT = 80, 160, 1024
_VOWELS_HZ = np.array(
    [(280, 2250, 3000), (400, 1950, 2550), (540, 1800, 2480), (680, 1700, 2400), (720, 1100, 2450),
     (570, 860, 2400), (440, 1030, 2250), (310, 880, 2250), (620, 1200, 2400), (490, 1350, 1700)]
)  # fmt: skip
_BANDWIDTHS_HZ = (80, 100, 150, 220, 300)
_CONSONANTS = (
    # seconds, voicing, hiss, centre of the hiss in Hz, three formants in Hz
    ((0.10, 0.00, 0.20, 5200, 320, 1600, 2700),),
    ((0.11, 0.00, 0.25, 2900, 300, 1850, 2500),),
    ((0.09, 0.00, 0.06, 4000, 340, 1100, 2100),),
    ((0.07, 0.25, 0.10, 4800, 260, 1500, 2600),),
    ((0.07, 0.35, 0.00, 3000, 250, 1000, 2200),),
    ((0.07, 0.35, 0.00, 3000, 250, 1600, 2600),),
    ((0.07, 0.60, 0.00, 3000, 310, 650, 2200),),
    ((0.06, 0.60, 0.00, 3000, 330, 1100, 1400),),
    ((0.06, 0.00, 0.00, 3800, 300, 1700, 2600), (0.03, 0.0, 0.30, 3800, 350, 1700, 2600)),
    ((0.06, 0.00, 0.00, 1900, 300, 1950, 2300), (0.04, 0.0, 0.25, 1900, 330, 1950, 2300)),
    ((0.06, 0.10, 0.00, 900, 220, 900, 2100), (0.02, 0.3, 0.15, 900, 300, 950, 2150)),
)


def synthesise_speech(
    duration_s: float = 6.0,
    rate_hz: int = 16_000,
    seed: int = 0,
    *,
    pitch_hz: float = 120.0,
    intonation_octaves: float = 0.2,
    tempo: float = 1.0,
    gap_s: float = 0.45,
    formant_scale: float = 1.0,
) -> Sound:
    """Utterances of random syllables with gaps between them: float32, peaking at 0.5, with nothing above 8 kHz.

    Parameters
    ----------
    duration_s : float
        The length of the sound.
    rate_hz : int
        Its sample rate.
    seed : int
        Fixes all that is drawn at random.
    pitch_hz : float
        The usual pitch.
    intonation_octaves : float
        The size of pitch accents.
    tempo : float
        Multiplies the syllable rate.
    gap_s : float
        The mean gap between utterances.
    formant_scale : float
        Multiplies the formants: about 1.17 for a woman's vocal tract.

    Returns
    -------
    Sound
        Shaped (time,).
    """
    rng = np.random.default_rng(seed)
    length = round(duration_s * rate_hz)
    parts = [np.zeros(round(min(0.1, duration_s / 10) * _RATE_HZ), np.float32)]
    total = len(parts[0])
    while total <= duration_s * _RATE_HZ:
        tracks = _tracks(rng, tempo, pitch_hz, intonation_octaves)
        gap = np.zeros(round(gap_s * rng.uniform(0.6, 1.4) * _RATE_HZ), np.float32)
        parts += [_utterance(tracks, formant_scale, rng), gap]
        total += len(parts[-2]) + len(gap)
    samples = np.concatenate(parts)
    samples += 1e-4 * rng.standard_normal(len(samples), np.float32)
    samples = Sound(samples, _RATE_HZ).resampled(rate_hz).samples[:length]
    return Sound(samples * (0.5 / np.abs(samples).max(initial=1e-9)), rate_hz)


def example_speech(count: int = 1, duration_s: float = 6.0, rate_hz: int = 16_000, seed: int = 0) -> list[Audio]:
    """So many mono voices from `synthesise_speech`, low and high by turns, each named as synthesised."""
    rng, voices = np.random.default_rng(seed), []
    for voice in range(count):
        pitch_hz, scale = np.array([(115, 1.0), (205, 1.17)][voice % 2]) * rng.uniform((0.85, 0.95), (1.15, 1.05))
        sound = synthesise_speech(duration_s, rate_hz, int(rng.integers(2**31)), pitch_hz=pitch_hz, formant_scale=scale)
        voices.append(open_audio(sound, name=f"{SYNTHESISED} {voice + 1}"))
    return voices


def _tracks(rng: np.random.Generator, tempo: float, pitch_hz: float, intonation_octaves: float) -> np.ndarray:
    """One utterance's controls, (7, frame): voicing, hiss, its centre, three formants and pitch."""
    from scipy.ndimage import gaussian_filter1d

    phones = []
    for _ in range(rng.integers(4, 11)):
        stress = rng.uniform(-1, 1)
        vowel = (0.13 + 0.05 * stress, 0.8 + 0.3 * stress, 0, 3000, *rng.choice(_VOWELS_HZ))
        phones += [(*phone, stress) for phone in (*_CONSONANTS[rng.integers(len(_CONSONANTS))], vowel)]
    table = np.array(phones)
    frames = np.maximum(np.round(table[:, 0] / tempo * _RATE_HZ / _HOP), 1).astype(int)
    steps = np.repeat(table[:, 1:], frames, 0).T
    tracks = np.array([gaussian_filter1d(*pair) for pair in zip(steps, (2, 1, 1, 4, 4, 4, 12), strict=True)])
    tracks[:2] *= np.minimum(np.hanning(tracks.shape[1]) * 50, 1)
    tracks[6] = pitch_hz * 2 ** (intonation_octaves * (tracks[6] + np.linspace(0.6, -0.6, tracks.shape[1])))
    return tracks


def _utterance(tracks: np.ndarray, formant_scale: float, rng: np.random.Generator) -> np.ndarray:
    voicing, hiss, hiss_hz, *formants_hz, pitch_hz = tracks
    length = (len(voicing) + 1) * _HOP
    pitch = np.interp(np.arange(length) / _HOP - 1, np.arange(len(voicing)), pitch_hz)
    # The sum of all harmonics below 7.6 kHz, in closed form: a pulse train without aliasing.
    half_phase = np.pi * np.cumsum(pitch / _RATE_HZ * (1 + 0.02 * rng.standard_normal(length)))
    pulses = np.sin((2 * (7600 // pitch.max()) + 1) * half_phase) / np.sin(half_phase) - 1
    s = 1j * np.fft.rfftfreq(_FFT, 1 / _RATE_HZ)
    tract = s / (s + 150) ** 2
    for centre_hz, width_hz in zip((*formants_hz, 3400, 4400), _BANDWIDTHS_HZ, strict=True):
        squared = np.reshape(centre_hz, (-1, 1)) ** 2 * formant_scale**2
        tract = tract * squared / (s**2 + width_hz * s + squared)
    centre_hz = hiss_hz[:, None] * formant_scale
    friction = (s * centre_hz / (s**2 + 0.6 * centre_hz * s + centre_hz**2)) ** 2
    breath = 0.1 * rng.standard_normal(length)
    voiced, unvoiced = _filtered(pulses + breath, tract, voicing), _filtered(breath, friction, hiss)
    return (0.1 * (voiced + unvoiced)).astype(np.float32)


def _filtered(source: np.ndarray, response: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Overlap-add `source` through a frequency response for each frame, at about the RMS `level`."""
    frames = framed(source, _FRAME, _HOP) * periodic_hann(_FRAME)
    gain = level / (source.std() * np.sqrt(np.mean(np.abs(response) ** 2, 1)))
    filtered = np.fft.irfft(np.fft.rfft(frames, _FFT) * response) * gain[:, None]
    places = np.arange(len(frames))[:, None] * _HOP + np.arange(_FFT)
    return np.bincount(places.ravel(), filtered.ravel())
