"""Which of its sources `auto` consults on a data set."""

import logging

from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.errors import SettingsError
from tagwright.methods.auto.roles import Role
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.registry import find_method

logger = logging.getLogger(__name__)


def roles_for(dataset: Dataset, settings: AutoSettings) -> dict[str, Role]:
    return {
        name: role
        for name, role in settings.roles().items()
        if not _lack(name, dataset, settings) and (name in settings.include or role.pays(dataset))
    }


def _lack(name: str, dataset: Dataset, settings: AutoSettings) -> str | None:
    method = find_method(name)
    if method.needs_posts and not len(dataset):
        return "tagged posts"
    need = method.unmet_need(dataset, settings.source_settings(name))
    return need.description if need else None


def checked_roles(dataset: Dataset, settings: AutoSettings) -> dict[str, Role]:
    roles = roles_for(dataset, settings)
    if not roles:
        raise SettingsError("none of auto's sources is left to learn from this data; omit fewer")
    for name in settings.include:
        if name not in roles and name not in settings.omit:
            logger.warning(f"auto leaves out {name}, which needs {_lack(name, dataset, settings)}.")
    for name in roles:
        if extra := find_method(name).extra:
            require_extra(extra, name)
    return roles
