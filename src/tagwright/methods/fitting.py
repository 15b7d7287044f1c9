"""The steps that every way of training takes."""

import logging

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.core.extras import require
from tagwright.core.jobs.runtime import Runtime
from tagwright.features.media.choice import SEEN
from tagwright.features.views import DENSE, TFIDF, Plan
from tagwright.methods.base import Method, Settings
from tagwright.methods.preflight import check_fit

logger = logging.getLogger(__name__)


def views_to_fit(method: type[Method], settings: Settings) -> Plan:
    """Refuses now what needs a library that is not there."""
    names, encoder = method.views_with(settings), settings.encoder_choice()
    if method.extra:
        require(method.extra, method.name)
    if encoder and (method.counts_features or {TFIDF, DENSE}.isdisjoint(names)):
        logger.warning(f"The encoder is left out, since {method.name} cannot read vectors.")
        encoder = None
    if encoder:
        require("neural", "--encoder")
    if settings.vision_encoder and {*SEEN}.isdisjoint(names):
        logger.warning(f"The vision encoder is left out, since {method.name} does not read its vectors.")
    if settings.denoise:
        names = tuple(dict.fromkeys((*names, TFIDF)))
    return Plan(names, encoder, settings.vision_encoder, method.counts_features)


def fit_method(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> Method:
    """`dataset` has the `views_to_fit`."""
    if settings.untagged == "unknown" and not dataset.tags.lengths().all():
        dataset = dataset.take(np.flatnonzero(dataset.tags.lengths()))  # Only ready features get here.
    check_fit(method, dataset, settings, runtime)
    if runtime.cluster and not method.portable:
        logger.warning(f"The cluster is left out, since {method.name} trains on one machine.")
    if settings.denoise:
        # Imported here, because it brings in LightGBM and scikit-learn.
        from tagwright.methods.label_noise.denoising import denoised

        dataset = denoised(dataset, method.most_doubt, runtime)
    return method.fit(dataset if method.holds_out else dataset.learnable(), settings, runtime)
