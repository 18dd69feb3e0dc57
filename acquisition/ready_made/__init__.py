"""Ready-made spaces, which render a sound or an image file for each stimulus."""

from .base import RENDER, ReadyMade, renderer_name
from .images import GABOR, GRATING
from .sounds import NOISE, RIPPLE, TONE

BUILT_IN = {made.name: made for made in (TONE, NOISE, RIPPLE, GRATING, GABOR)}

__all__ = ["BUILT_IN", "RENDER", "ReadyMade", "renderer_name"]
