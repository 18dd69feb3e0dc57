"""Spikes that arrive over a wire, from Open Ephys, SpikeGLX or Lab Streaming Layer, and the trials made of them."""

from ..stimuli import Stimuli
from .base import Source
from .spec import RIG, LslSpec, OpenEphysSpec, Spec, SpikeGlxSpec, TtlSpec, check_spec

__all__ = ["RIG", "LslSpec", "OpenEphysSpec", "Spec", "SpikeGlxSpec", "TtlSpec", "check_spec", "open_source"]


def open_source(spec: str, stimuli: Stimuli) -> Source:
    """Start listening to a source such as `open-ephys://127.0.0.1:5556?line=1` or `lsl`, which may come up later."""
    match check_spec(spec):
        case OpenEphysSpec() as settings:
            from .open_ephys import OpenEphys

            return OpenEphys(settings, stimuli)
        case SpikeGlxSpec() as settings:
            from .spikeglx.source import SpikeGlx

            return SpikeGlx(settings, stimuli)
        case LslSpec() as settings:
            from .lsl import Lsl

            return Lsl(settings, stimuli)
        case None:
            raise ValueError("A rig that sends its own spikes needs no source.")
