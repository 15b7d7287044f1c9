"""The choice of a plan for a collection."""

from tagwright.io.places.base import Changes
from tagwright.tools.apply.collection import Collection, FileCollection, SiteCollection
from tagwright.tools.apply.file_plan import FilePlan
from tagwright.tools.apply.plan import Plan
from tagwright.tools.apply.site_plan import SitePlan


def make_plan(collection: Collection, changes: Changes, limit: int | None = None) -> Plan:
    """Work out what some changes would write, for at most `limit` posts. Nothing is written."""
    plan: Plan
    if isinstance(collection, SiteCollection):
        plan = SitePlan(collection)
    elif isinstance(collection, FileCollection) and collection.place.is_writable:
        plan = FilePlan(collection)
    else:
        items, end = list(changes.items()), limit or len(changes)
        return Plan(collection, dict(items[:end]), left=dict(items[end:]))
    plan.add(changes, limit)
    return plan
