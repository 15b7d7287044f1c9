"""The steps that every way of training takes."""

from tagwright.data.dataset import Dataset
from tagwright.jobs.runtime import Runtime
from tagwright.methods.preflight import check_fit
from tagwright.methods.protocol import Method, Settings


def views_to_fit(method: type[Method], settings: Settings) -> tuple[str, ...]:
    own = method.views_with(settings)
    return tuple(dict.fromkeys((*own, "tfidf"))) if settings.denoise else own


def fit_method(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> Method:
    """`dataset` has the `views_to_fit`."""
    check_fit(method, dataset, settings, runtime)
    if settings.denoise:
        # Imported here, because it brings in LightGBM and scikit-learn.
        from tagwright.methods.noisy.denoising import denoised

        dataset = denoised(dataset, runtime)
    return method.fit(dataset, settings, runtime)
