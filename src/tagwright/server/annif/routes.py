"""The routes under /v1."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Form, Query, Request

import tagwright
from tagwright.server import limits, work
from tagwright.server.access import may_read, may_write
from tagwright.server.annif import detection, projects, shapes
from tagwright.server.openapi import part_under
from tagwright.server.privacy import permitted
from tagwright.server.problems import Problem, documented
from tagwright.server.served import Served

_READING = [Depends(may_read)]
_OF_SUGGESTING = documented(400, 404, 413, 503)

router = APIRouter(prefix="/v1", tags=["Annif"], responses=documented(401, 403))


async def _chosen(request: Request, project_id: str) -> Served:
    models: dict[str, Served] = request.app.state.models
    if project_id not in models:
        raise Problem(404, f"there is no such project; choose from {', '.join(models)}", "Project not found")
    return models[project_id]


Chosen = Annotated[Served, Depends(_chosen)]


@router.get("/", dependencies=_READING)
def annif_info() -> shapes.ApiInfo:
    """The API's name, and tagwright's version."""
    return shapes.ApiInfo(title="Annif REST API", version=tagwright.__version__)


@router.get("/openapi.json", include_in_schema=False)
def annif_openapi(request: Request) -> dict[str, Any]:
    return part_under(router.prefix, request.app.openapi())


@router.get("/projects", dependencies=_READING)
def annif_projects(request: Request) -> shapes.Projects:
    """Each model, as a project."""
    return shapes.Projects(projects=list(map(projects.project, request.app.state.models.values())))


@router.get("/projects/{project_id}", responses=documented(404), dependencies=_READING)
def annif_project(served: Chosen) -> shapes.Project:
    """One model, as a project."""
    return projects.project(served)


@router.get("/vocabs", dependencies=_READING)
def annif_vocabs(request: Request) -> shapes.Vocabs:
    """Each model's tags, as a vocabulary."""
    return shapes.Vocabs(vocabs=[project.vocab for project in annif_projects(request).projects])


@router.post(
    "/projects/{project_id}/suggest",
    responses=_OF_SUGGESTING,
    dependencies=_READING,
    response_model_exclude_unset=True,
)
async def annif_suggest(
    request: Request, served: Chosen, form: Annotated[shapes.SuggestForm, Form()]
) -> shapes.SubjectHits:
    """Subjects for one text."""
    if "text" not in await request.form():  # FastAPI would take an empty field for a missing one.
        raise Problem(400, "text: send it as a field of a URL-encoded form")
    (reply,) = await work.run(lambda: _replies(request, served, [form.document()], form))
    return shapes.SubjectHits(**reply)


@router.post(
    "/projects/{project_id}/suggest-batch",
    responses=_OF_SUGGESTING,
    dependencies=_READING,
    response_model_exclude_unset=True,
)
async def annif_suggest_batch(
    request: Request,
    served: Chosen,
    batch: shapes.Documents,
    options: Annotated[shapes.SubjectOptions, Query()],
) -> list[shapes.DocumentHits]:
    """Subjects for each of several documents."""
    replies = await work.run(lambda: _replies(request, served, batch.documents, options))
    return [
        shapes.DocumentHits(**reply, document_id=document.document_id)
        for reply, document in zip(replies, batch.documents, strict=True)
    ]


def _replies(
    request: Request, served: Served, documents: list[shapes.Document], options: shapes.SubjectOptions
) -> list[dict[str, Any]]:
    asked = [permitted(request, each.post(), each.metadata.user_signature) for each in documents]
    rows = projects.subjects(served, [post.fields for post in asked], options)
    return [
        {"results": hits} | ({"notice": post.notice} if post.notice else {})
        for post, hits in zip(asked, rows, strict=True)
    ]


@router.post(
    "/projects/{project_id}/learn",
    status_code=204,
    responses=_OF_SUGGESTING,
    dependencies=[Depends(may_write)],
)
def annif_learn(
    served: Chosen, documents: Annotated[list[shapes.IndexedDocument], Body(max_length=limits.BATCH_POSTS)]
) -> None:
    """Record each document's subjects as feedback."""
    for document in documents:
        projects.learn(served, document)


@router.post("/detect-language", responses=documented(400, 413), dependencies=_READING)
async def annif_detect_language(question: shapes.LanguageQuestion) -> shapes.LanguageHits:
    """How likely a text is to be in each of a few languages."""
    return shapes.LanguageHits(results=await work.run(lambda: detection.detect(question)))
