"""Where the clusters in a Kilosort or phy folder lie on the probe."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...sites import Site, sites_in
from ..arrays import read_column, read_npy
from ..contents import STEP


def read_sites(folder: Path, labels: Mapping[str, Mapping[str, str]]) -> dict[str, Site]:
    """Each cluster's peak channel in the raw file and that channel's position: from the templates, or else from phy's
    table. Files that are absent or do not fit together give no sites, since the spikes do not depend on them.
    """
    listed = sites_in({"peak_channel": labels.get("ch", {}), "y_um": labels.get("depth", {})})
    try:
        positions_um = read_npy(folder / "channel_positions.npy")[:, :2].astype(float)
        mapped = (folder / "channel_map.npy").is_file()
        channels = read_column(folder / "channel_map.npy") if mapped else np.arange(len(positions_um))
        if (folder / "templates.npy").is_file():
            peaks = _peak_rows(folder)
            rows = {str(cluster): peaks[template] for cluster, template in _main_templates(folder).items()}
        else:
            places = {channel: row for row, channel in enumerate(channels.tolist())}
            rows = {unit: places[site.peak_channel] for unit, site in listed.items() if site.peak_channel in places}
        return listed | {unit: Site(None, int(channels[row]), *positions_um[row]) for unit, row in rows.items()}
    except (InputError, IndexError, ValueError):
        return listed


def _peak_rows(folder: Path) -> np.ndarray:
    """For each template, the row of the channel table on which it is largest."""
    peaks = np.array([np.nan_to_num(np.ptp(shape, axis=0)).argmax() for shape in read_npy(folder / "templates.npy")])
    for name in ("template_ind.npy", "templates_ind.npy"):  # these list the channels of sparse templates
        if (folder / name).is_file():
            return read_npy(folder / name)[np.arange(len(peaks)), peaks].astype(int)
    return peaks


def _main_templates(folder: Path) -> dict[int, int]:
    """For each cluster, the template of most of its spikes. They differ once clusters are merged or split."""
    paths = [path for name in ("spike_clusters.npy", "spike_templates.npy") if (path := folder / name).is_file()]
    clusters, templates = read_column(paths[0]), read_column(paths[-1])
    if len(clusters) != len(templates):
        raise ValueError(paths)
    size, counts = int(templates.max(initial=0)) + 1, {}
    for piece in (slice(start, start + STEP) for start in range(0, len(clusters), STEP)):
        pairs, found = np.unique(clusters[piece].astype(int) * size + templates[piece].astype(int), return_counts=True)
        for pair, count in zip(pairs.tolist(), found.tolist(), strict=True):
            counts[pair] = counts.get(pair, 0) + count
    return dict(divmod(pair, size) for pair in sorted(counts, key=counts.__getitem__))
