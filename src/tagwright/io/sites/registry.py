"""The list of the kinds of site."""

from tagwright.io.sites.address import Address
from tagwright.io.sites.base import Site
from tagwright.io.sites.gitea import Gitea
from tagwright.io.sites.github import GitHub
from tagwright.io.sites.mirror import Mirror
from tagwright.io.sites.wordpress import WordPress

SITES: dict[str, type[Site]] = {"github": GitHub, "gitea": Gitea, "wordpress": WordPress}


def open_mirror(address: Address) -> Mirror:
    """Return the copy of a site, with the environment's credentials. Nothing is fetched yet."""
    return Mirror(SITES[address.kind](address))
