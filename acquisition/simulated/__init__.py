"""A simulated rig: synthesised bird chirps, and a dozen spiking cells whose tuning is known."""

from .rig import SimulatedRig

__all__ = ["SimulatedRig"]
