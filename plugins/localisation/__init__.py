"""Sound localisation with one ear or two, after chapter 5 of Kliper (2013). Azimuth +90° is on the right."""

from .experiments import Evaluation, accuracy_table, audible_angles, evaluate, minimum_angles, sweep
from .heads import Head, circle
from .locating import Bearings, locate
from .models.localiser import METHODS, Localiser
from .models.thesis import modulation_spectra
from .models.training import train
from .rendering import render, render_stimuli, write_stimuli
from .sofa import read_head

__all__ = [
    "METHODS",
    "Bearings",
    "Evaluation",
    "Head",
    "Localiser",
    "accuracy_table",
    "audible_angles",
    "circle",
    "evaluate",
    "locate",
    "minimum_angles",
    "modulation_spectra",
    "read_head",
    "render",
    "render_stimuli",
    "sweep",
    "train",
    "write_stimuli",
]
