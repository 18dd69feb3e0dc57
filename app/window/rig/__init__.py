"""The window's parts for work at the rig: the set-up, the link, the keys, the log, stability and the stimulus check."""

from .drift_panel import StabilityPanel
from .keys import actions
from .log import LogPanel
from .setup import SetupDialog
from .status import RigPanel
from .stimulus_check import StimulusCheckPanel

PANELS = (RigPanel, LogPanel, StabilityPanel, StimulusCheckPanel)

__all__ = ["PANELS", "SetupDialog", "actions"]
