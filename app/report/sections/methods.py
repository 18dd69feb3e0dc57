"""The methods, in words to publish, with this experiment's own settings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....acquisition import Parameter, Space
from ....acquisition.stimuli import BLANK
from ....analysis import Experiment
from ....analysis.evaluation.cross_validation import FOLDS
from ....analysis.evaluation.folds import held_together
from ....analysis.evaluation.selectivity import USEFUL_EFFECT
from ....analysis.evaluation.stopping import MOST_GAIN
from ....analysis.evaluation.verdicts import MOST_Q, SURE_P
from ....analysis.features import EARLIER
from ....analysis.features.network import MODEL, NETWORK
from ....analysis.features.recognition import how_read
from ....analysis.model.metric import DIMENSIONS
from ...wording import counted, listed
from ..document import Paragraph, Section
from ..outputs.settings_file import FILE, versions
from .facts import ReportFacts, span_text

_DISTANCES = {
    "cohen": "Cohen's d between their single responses",
    "rate": "the difference of their mean rates",
    "victor-purpura": "the spike-train distance of Victor and Purpura (1996)",
    "van-rossum": "the spike-train distance of van Rossum (2001)",
    "euclidean": "the Euclidean distance between their mean responses",
    "correlation": "one minus the correlation of their mean responses",
}
_FEATURES = {
    NETWORK: f"the middle layers of a pretrained ResNet-18 ({MODEL})",
    "spectrogram": "an auditory spectrogram (after Chi et al. 2005)",
    "motion energy": "motion energy (after Adelson and Bergen 1985)",
    "net motion": "the vector sum of opponent motion energy",
    "frames": "the grey levels of the frames",
    "cepstrum": "the real cepstrum",
    "interaural level": "level differences between the ears",
    "interaural time": "time differences between the ears",
    "gabor to scale": "Gabor energy with all images at one scale",
    "pixels": "grey levels",
    "gabor": "Gabor energy",
    "texture": "second-order Gabor energy (texture)",
    "colour": "opponent colours",
    "parameters": "the stimulus parameters",
    "identity": "the identity of each stimulus",
    "pixel components": "",
}
_REFERENCES = {
    "Benjamini": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. J R Stat Soc B 57:289–300.",
    "Chi": "Chi T, Ru P, Shamma SA (2005). Multiresolution spectrotemporal analysis of complex sounds. "
    "J Acoust Soc Am 118:887–906.",
    "Hubert": "Hubert L, Arabie P (1985). Comparing partitions. J Classif 2:193–218.",
    "Kliper": "Kliper R (2013). Learning distance functions to gain insights into functional representations of "
    "complex objects in the brain. PhD thesis, Hebrew University of Jerusalem.",
    "Székely": "Székely GJ, Rizzo ML (2014). Partial distance correlation with methods for dissimilarities. "
    "Ann Stat 42:2382–2412.",
    "Torgerson": "Torgerson WS (1952). Multidimensional scaling: I. Theory and method. Psychometrika 17:401–419.",
    "van Rossum": "van Rossum MCW (2001). A novel spike distance. Neural Comput 13:751–763.",
    "Victor": "Victor JD, Purpura KP (1996). Nature and precision of temporal coding in visual cortex: a metric-space "
    "analysis. J Neurophysiol 76:1310–1326.",
}


def methods_section(facts: ReportFacts, sets: int) -> Section:
    """It cites only what this experiment used."""
    experiment, programs = facts.experiment, [f"{name} {number}" for name, number in versions().items()]
    paragraphs = {"Stimuli": _space(experiment, space)} if (space := experiment.stimuli.space) else {}
    paragraphs |= {"Made stimuli": _made(experiment)} if experiment.stimuli.recipes else {}
    paragraphs |= {
        "Responses": _responses(facts),
        "Model": _model(experiment),
        "Validation": _validation(experiment),
        "Embeddings and partitions": (
            "Measured, stimulus-feature and learned distances were embedded by classical multidimensional scaling "
            "(Torgerson 1952), in one dimension where a second was negligible. The high and low sets are the best "
            f"split in two of the predicted mean response. {_sets(sets)} Each set was chosen anew from half of the "
            "repeats and measured in the other half. It was called iso-response if the distances within it were at "
            "most half of those to other stimuli, and no more than those between repeats. Stability is the adjusted "
            "Rand index (Hubert and Arabie 1985) between the halves' sets. "
            "The population's metric is the sum of the metrics of its cells."
        ),
        "Effects": " ".join(
            [
                "The effect of a parameter or direction is the largest change in rate along it, over the peak rate"
                f"{' (for signed amplitudes, over their range)' * bool(experiment.data.sums.signed.any())}, "
                "from the cell's own trials. It was called invariant only if the played stimuli varied along it and "
                f"its 95% interval lay below a margin of {experiment.settings.margin:.0%}, both under the model and "
                "in the measured responses.",
                *how_read(experiment.stimuli),
            ]
        ),
        "Software": (
            f"The analysis used {programs[0]}, with {listed(programs[1:])}, and the random seed "
            f"{experiment.settings.seed}. This command, run in the report's folder, gives the same numbers: "
            f"isoresponse analyze {FILE} --out again"
        ),
    }
    text = " ".join(paragraphs.values())
    cited = [reference for author, reference in _REFERENCES.items() if re.search(rf"\b{author} (\(?\d|and|et)", text)]
    blocks = [Paragraph(text, lead=lead) for lead, text in paragraphs.items()]
    return Section("methods", "Methods", [*blocks, Paragraph("\n".join(cited), lead="References")])


def _space(experiment: Experiment, space: Space) -> str:
    def values(p: Parameter) -> str:
        if p.levels:
            return f"{p.name} {' or '.join(p.levels)}"
        ends = f"{p.low:g}" if p.fixed else f"from {p.low:g} to {p.high:g}"
        notes = [p.scale] * (p.scale != "linear" and not p.fixed) + ([f"in steps of {p.step:g}"] if p.step else [])
        return f"{p.name} {ends} {p.unit}".strip() + (f" ({', '.join(notes)})" if notes else "")

    varied, fixed = ([values(p) for p in space.parameters if p.fixed == held] for held in (False, True))
    text = f"Stimuli were chosen during the run, with {listed(varied)}."
    text += f" These were fixed: {listed(fixed)}." if fixed else ""
    text += f" None was chosen where {'; or where '.join(space.exclude)}." if space.exclude else ""
    played = [trial.stimulus for trial in experiment.trials]
    blanks = played.count(BLANK)
    repeats = len(played) - blanks - len(set(played) - {BLANK})
    return f"{text} Of {len(played):,} trials, {blanks:,} were blanks and {repeats:,} repeated an earlier stimulus."


def _made(experiment: Experiment) -> str:
    def purpose(recipe: Mapping[str, Any]) -> str:
        cells = listed(recipe["units"] or ["all cells"])
        return f"to drive {cells}" if recipe["goal"] == "drive" else f"to match {recipe['reference']} in {cells}"

    stimuli = experiment.stimuli
    purposes = [f"{count:,} {text}" for text, count in Counter(map(purpose, stimuli.recipes.values())).items()]
    played = len({trial.stimulus for trial in experiment.trials}.intersection(stimuli.recipes))
    return (
        f"Of the {len(stimuli):,} stimuli, the program made {len(stimuli.recipes):,} from the others, guided by the "
        f"responses so far: {'; '.join(purposes)}. Of these, {played:,} {'was' if played == 1 else 'were'} played. "
        "The experiment file names each one's file, and has its parents and recipe. In cross-validation, each was "
        "held out together with its first parent."
    )


def _responses(facts: ReportFacts) -> str:
    experiment, settings = facts.experiment, facts.experiment.settings
    text = f"We analysed {facts.extent()}"
    text += ", all simulated. " if facts.simulated else ". "
    if experiment.excluded_units or experiment.excluded_trials:
        left_out = counted(len(experiment.excluded_units), "cell"), counted(len(experiment.excluded_trials), "trial")
        text += f"Beyond these, {left_out[0]} and {left_out[1]} were excluded. "
    if any(entry.kind == "suggested" for entry in experiment.log):
        text += (
            "During the recording the model suggested each next stimulus; "
            f"{sum(trial.random for trial in experiment.trials):,} trials were marked random choices. "
        )
    if experiment.rows.segmented:
        text += (
            f"The stimuli were cut into {len(experiment.rows):,} segments of {1000 * (settings.segment or 0):g} ms. "
        )
    if (edges_s := experiment.data.sums.edges_s) is None:
        text += "Each trial gave one value for each cell. "
    else:
        bins = f"{counted(len(edges_s) - 1, 'bin')} of {1000 * (edges_s[1] - edges_s[0]):.4g} ms"
        origin = "the start of each segment" if experiment.rows.segmented else "stimulus onset"
        text += f"Spikes were counted in {bins}, from {span_text(settings.span_s)} after {origin}. "
    if settings.distance != "chi2":
        return f"{text}The measured distance between two stimuli was {_DISTANCES[settings.distance]}."
    text += (
        "The measured distance between two stimuli was the χ² distance between their mean responses, less the part "
        "expected from trial-to-trial noise, so that few repeats do not inflate it."
    )
    return text + " For signed amplitudes it was the squared difference." * bool(experiment.data.sums.signed.any())


def _model(experiment: Experiment) -> str:
    features = [_FEATURES.get(name, f"the feature set “{name}”") for name in experiment.design.feature_sets]
    text = (
        "Each cell's response was modelled as its tuning plus a part of each stimulus's own, times a slow gain, with "
        "overdispersed noise. The tuning was a Bayesian ridge regression of the responses, square-rooted trial by "
        "trial unless signed, on a map φ of the stimulus, which gives a squared Mahalanobis distance between stimuli "
        "(Kliper 2013). "
    )
    text += (
        "Stimuli with more repeats had more weight. The candidates for φ were the principal components of linear and "
        f"Matérn kernels on {listed([name for name in features if name])} (only linear ones where the features were "
        "many and independent)"
    )
    if experiment.design.cues is not None:
        text += ", and linear and saturating spectro-temporal filters that all the response bins share. The "
        text += "filters were fitted first, and the kernels to what they left"
    text += ". Each cell's fit was averaged over ridge penalties and over these maps by their marginal likelihood."
    if parameters := [parameter.name for parameter in experiment.model.parameters]:
        text += f" The response summed over the window was also fitted by a Gaussian process over {listed(parameters)}."
    text += (
        " Each stimulus's leave-one-out prediction was then combined with its own trials, weighted by the variance of "
        "such predictions and that of the noise. The gain was estimated between repeats of the same stimulus. Learned "
        "distances are those between these posterior means. Each cell was fitted to its own trials alone."
    )
    if experiment.settings.distance != "chi2":
        text += f" For this distance, up to {DIMENSIONS} dimensions of its classical scaling were fitted likewise."
    if reference := experiment.data.conditions.reference:
        text += f" The model is of the trials with {listed([f'{name} {level}' for name, level in reference.items()])}."
    if experiment.settings.pooled:
        text += f" The levels of {listed(list(experiment.settings.pooled))} were pooled."
    return text + " The fits of an earlier experiment's cells were a further map." * (
        EARLIER in experiment.stimuli.features
    )


def _sets(count: int) -> str:
    if count:
        return f"The {counted(count, 'set')} come from k-means under the learned distance."
    return "Sets are the largest groups of stimuli whose expected distances from a common centre were small."


def _validation(experiment: Experiment) -> str:
    whole, effects = "whole stimuli", "the effect of each single stimulus"
    if experiment.rows.segmented:
        played = experiment.rows.stimulus[np.isin(experiment.rows.stimulus, experiment.data.played())]
        blocks = held_together(played).max(initial=-1) >= len(np.unique(played))
        holder = "block" if blocks else "stimulus"
        whole, effects = (
            "blocks of time" if blocks else whole,
            f"the effect of each single segment (that of its place in its {holder} was removed too)",
        )
    return (
        "Each cell was judged on its own trials. Whether it told the stimuli apart was tested on the square roots of "
        "its single responses, in the order played, with drift and adaptation taken out: by the agreement between "
        "repeats in different stretches of the run, and by what held-out predictions added to the neighbouring "
        "trials; in a fixed cycle also by the agreement between cycles, and with repeats on end by the jumps where the "
        "stimulus changed. The least p-value was multiplied by the number of tests, and the q-values control the false "
        f"discovery rate over cells (Benjamini and Hochberg 1995). A cell was called tuned at q ≤ {MOST_Q:g} or "
        f"p ≤ {SURE_P:g}. It was called no better than chance only if a variance between stimuli of {USEFUL_EFFECT:g} "
        "times that of one trial's noise, or any useful prediction, was ruled out. "
        f"Scores come from cross-validation in folds of {whole}, usually {FOLDS}, with all fitting and choosing inside "
        "the folds. The prediction is Pearson's correlation between predicted and measured rooted responses, less the "
        "time course that all stimuli share. The pair score is Spearman's correlation between predicted and measured "
        f"distances among held-out stimuli, after U-centring (Székely and Rizzo 2014), which removes {effects}; a "
        "predictor that knows nothing of the held-out stimuli scores 0. Of a large fold, a random sample was scored. "
        "The 95% intervals reflect the sampling of stimuli. Each ceiling is what the true responses would score, "
        "estimated from the variance between repeats. A cell was called done when four times the trials were "
        f"expected to raise its score by under {MOST_GAIN:.0%}. Reliability is the correlation between the mean "
        "responses of odd and even repeats, less the time course that all stimuli share."
    )
