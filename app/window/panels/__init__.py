"""The window's own panels."""

from .axes import AxesPanel
from .cell_map import CellMapPanel
from .cells import CellsPanel
from .contours import ContoursPanel
from .distances import DistancesPanel
from .embeddings import EmbeddingsPanel
from .responses import ResponsesPanel
from .sets import SetsPanel
from .stimuli import StimuliPanel
from .stimulus import StimulusPanel
from .trust import TrustPanel
from .upcoming import NextPanel

PANELS = (
    CellsPanel,
    StimulusPanel,
    StimuliPanel,
    NextPanel,
    EmbeddingsPanel,
    ResponsesPanel,
    SetsPanel,
    AxesPanel,
    ContoursPanel,
    DistancesPanel,
    TrustPanel,
    CellMapPanel,
)
