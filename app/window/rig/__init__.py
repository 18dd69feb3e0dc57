"""The window's parts for work at the rig: set-up, link, keys, log, probe, stability and the stimulus check."""

from .drift_panel import StabilityPanel
from .keys import actions
from .log import LogPanel
from .probe_panel import ProbePanel
from .setup import SetupDialog
from .status import RigPanel
from .stimulus_check import StimulusCheckPanel

PANELS = (RigPanel, LogPanel, ProbePanel, StabilityPanel, StimulusCheckPanel)

__all__ = ["PANELS", "SetupDialog", "actions"]
