"""What monitors ask for."""

from fastapi import APIRouter, Depends, Request, Response

import tagwright
from tagwright.server import metrics, shapes
from tagwright.server.access import may_read
from tagwright.server.problems import documented

_VERSION = tagwright.__version__

router = APIRouter(tags=["Monitoring"])


@router.get("/health")
async def health(request: Request) -> shapes.Health:
    """The models that are being served. A worker answers nothing until they are warm."""
    models = [
        shapes.ModelHealth(
            name=served.name,
            method=served.model.method.name,
            tags=len(served.model.vocabulary),
            modified=served.modified().isoformat(),
            current=served.is_current(),
        )
        for served in request.app.state.models.values()
    ]
    return shapes.Health(status="ready", version=_VERSION, models=models)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **documented(401, 403)},
    dependencies=[Depends(may_read)],
)
def prometheus_metrics(request: Request) -> Response:
    """Counts and timings for Prometheus, summed over all workers."""
    return Response(metrics.exposition(request.app.state.models.values()), media_type=metrics.MEDIA_TYPE)
