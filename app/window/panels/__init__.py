"""The window's own panels."""

from .cell.overview import OverviewPanel
from .cell.pinned import PinnedPanel
from .cell.tuning import TuningPanel
from .cell_map import CellMapPanel
from .cells import CellsPanel
from .iso_test import IsoTestPanel
from .metric.axes import AxesPanel
from .metric.distances import DistancesPanel
from .metric.embeddings import EmbeddingsPanel
from .metric.response_map import ResponseMapPanel
from .metric.sets import SetsPanel
from .new_stimuli import NewStimuliPanel
from .responses import ResponsesPanel
from .stimuli import StimuliPanel
from .stimulus import StimulusPanel
from .trust import TrustPanel
from .upcoming import NextPanel

PANELS = (
    OverviewPanel,
    CellsPanel,
    TuningPanel,
    PinnedPanel,
    StimulusPanel,
    StimuliPanel,
    NextPanel,
    EmbeddingsPanel,
    ResponsesPanel,
    SetsPanel,
    AxesPanel,
    ResponseMapPanel,
    DistancesPanel,
    IsoTestPanel,
    TrustPanel,
    CellMapPanel,
    NewStimuliPanel,
)
