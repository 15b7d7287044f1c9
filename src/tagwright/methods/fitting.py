"""The steps that training takes with any method: plan its views, check that it can finish, and fit it."""

import logging

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError, SettingsError
from tagwright.features.base import VIEW_TYPES, ViewSpec
from tagwright.features.encoders.view import DENSE
from tagwright.features.media.base import DEFAULT_IMAGE_TEXT_ENCODER, TAG_VECTORS, VISION_VIEWS
from tagwright.features.text import TFIDF
from tagwright.memory import free_memory
from tagwright.methods.base import TAG_NAMES, TEXT, Method
from tagwright.methods.settings import Settings

logger = logging.getLogger(__name__)


def plan_views(method: type[Method], settings: Settings) -> ViewSpec:
    """Return the views to compute for a method, and warn of any encoder that it cannot use.

    A missing optional library is reported here, before any data is read.
    """
    names, encoder = method.views_for(settings), settings.encoder_spec()
    if method.extra:
        require_extra(method.extra, method.name)
    if encoder and (method.counts_features or {TFIDF, DENSE}.isdisjoint(names)):
        logger.warning(f"The encoder is left out, since {method.name} cannot read vectors.")
        encoder = None
    if encoder:
        require_extra("encoders", "--encoder")
        if encoder.finetune:
            require_extra("neural", "finetune")
    if settings.vision_encoder and {*VISION_VIEWS}.isdisjoint(names):
        logger.warning(f"The vision encoder is left out, since {method.name} does not read its vectors.")
    if "picture-names" in getattr(settings, "omit", ()):  # Then no image-text model is to be downloaded.
        names = tuple(name for name in names if name != TAG_VECTORS)
    if settings.denoise:
        names = tuple(dict.fromkeys((*names, TFIDF)))
    # A method that cannot do without an image-text model gets one, whatever the size of the data.
    default_encoder = DEFAULT_IMAGE_TEXT_ENCODER if TAG_VECTORS in method.views else ""
    appends_vectors = TFIDF in method.views and not (method.counts_features or method.validates_itself)
    vision_encoder = settings.vision_encoder or default_encoder
    speech_model = settings.speech_model if _reads_text(method, names) else ""
    return ViewSpec(names, encoder, vision_encoder, method.counts_features, appends_vectors, speech_model)


def _reads_text(method: type[Method], views: tuple[str, ...]) -> bool:
    of_text = {name for view_type in VIEW_TYPES if view_type.reads_text for name in view_type.provides}
    return not of_text.isdisjoint(views) or TEXT in method.needs or TAG_NAMES in method.needs


def fit_method(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> Method:
    """Check and fit a method on a dataset that has the views from `plan_views`, denoising it if asked."""
    if settings.untagged == "unknown" and not dataset.tags.lengths().all():
        # Only ready features still have their untagged rows at this point.
        dataset = dataset.take(np.flatnonzero(dataset.tags.lengths()))
    check_fit(method, dataset, settings, runtime)
    if runtime.cluster and not method.supports_cluster:
        logger.warning(f"The cluster is left out, since {method.name} trains on one machine.")
    if settings.denoise:
        # Imported here, because it brings in LightGBM and scikit-learn.
        from tagwright.methods.label_noise.detection import denoise

        dataset = denoise(dataset, method.denoise_threshold, runtime)
    return method.fit(dataset if method.validates_itself else dataset.drop_emptied_posts(), settings, runtime)


def check_fit(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> None:
    """Refuse a method that could not finish training, for lack of data or of memory."""
    check_needs(method, dataset, settings)
    footprint, free = method.footprint(dataset, settings, runtime), free_memory()
    if footprint and footprint.bytes > free:
        raise SettingsError(
            f"{method.name} would need about {footprint.bytes / 1e9:,.1f} GB of memory for this data, "
            f"but {free / 1e9:,.1f} GB is free; {footprint.remedy}"
        )


def check_needs(method: type[Method], dataset: Dataset, settings: Settings) -> None:
    """Refuse a dataset that lacks something that the method needs."""
    if need := method.unmet_need(dataset, settings):
        raise DataError(f"{method.name} needs {need.description}, which this data lacks; {need.remedy}")
