"""Rooms and a head for testing localisation, made in other ways than those that its models learn from."""

from itertools import product

import numpy as np

from isoresponse.plugins.localisation import Head, circle

SOUND_M_S = 343.0


def shoebox(head, azimuth_deg, size_m, decay_s, distance_m):
    """(ear, tap) by Allen and Berkley's image method. Each image keeps its angle from the midline, at elevation 0."""
    size = np.array(size_m)
    listener = np.r_[size[:2] * (0.47, 0.55), 1.4]
    source = listener + distance_m * np.array([np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg)), 0])
    absorption = 0.161 * size.prod() / (2 * size @ np.roll(size, 1)) / decay_s
    cells = np.array(list(product(range(-14, 15), repeat=3)))
    cells = cells[cells.any(1)]
    offsets = cells * size + np.where(cells % 2, size - source, source) - listener
    paths = np.linalg.norm(offsets, axis=1)
    gains = np.exp(-absorption / 2 * np.abs(cells).sum(1)) * distance_m / paths
    lateral = np.degrees(np.arcsin(offsets[:, 1] / paths))
    nearest = np.round(np.where(offsets[:, 0] > 0, lateral, 180 - lateral) / 5 + 36).astype(int) % 72
    delays = np.round((paths - distance_m) / SOUND_M_S * head.rate_hz).astype(int)
    trains, soon = np.zeros((72, 8192)), delays < 7000
    np.add.at(trains, (nearest[soon], delays[soon]), gains[soon])
    responses = head.responses[[head.angles_from(azimuth).argmin() for azimuth in circle(72)]]
    echoes = np.einsum("df,def->ef", np.fft.rfft(trains), np.fft.rfft(responses, 8192))
    return np.fft.irfft(echoes + np.fft.rfft(head.response(azimuth_deg), 8192))


def sphere(radius_m=0.0875, ears_deg=100):
    """A head without pinnae: a delay and a first-order shadow, after Brown and Duda (1998)."""
    azimuths, hz = circle(72), np.fft.rfftfreq(256, 1 / 16000)
    angles = np.radians(np.abs((azimuths[:, None] - (-ears_deg, ears_deg) + 180) % 360 - 180))[..., None]
    delays_s = radius_m / SOUND_M_S * np.where(angles < np.pi / 2, -np.cos(angles), angles - np.pi / 2) + 0.003
    turn = 1j * np.pi * hz * radius_m / SOUND_M_S
    gains = (1 + (1.05 + 0.95 * np.cos(1.2 * angles)) * turn) / (1 + turn) * np.exp(-2j * np.pi * hz * delays_s)
    return Head("sphere", np.fft.irfft(gains), 16000, azimuths, 0 * azimuths)
