"""Annif's routes, under /v1. A route's docstring is its description in the OpenAPI document."""

from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Form, Path, Query, Request

import tagwright
from tagwright.server.access import authorise_post, require_reader, require_writer
from tagwright.server.annif import schemas
from tagwright.server.annif.subjects import describe_project, learn_subjects, suggest_subjects
from tagwright.server.models import ServedModel
from tagwright.server.problems import Problem, error_responses
from tagwright.server.routes import run_slow
from tagwright.server.schemas import MAX_BATCH_POSTS

_READER = [Depends(require_reader)]
_BODY_ERRORS = error_responses(400, 404, 413, 503)

_MAX_DETECTED_CHARACTERS = 10_000
_LANGUAGE_ALIASES = {"nb": ("no",), "hbs": ("bs", "hr", "sr")}
"""Annif's codes for languages that py3langid calls something else."""
_MIN_RELATIVE_PROBABILITY = 0.1

router = APIRouter(prefix="/v1", tags=["Annif"], responses=error_responses(401, 403))


async def _find_project(
    request: Request, project_id: Annotated[str, Path(description="A model's file name without the suffix.")]
) -> ServedModel:
    models: dict[str, ServedModel] = request.app.state.models
    if project_id not in models:
        raise Problem(404, f"there is no such project; choose from {', '.join(models)}", "Project not found")
    return models[project_id]


RequestedProject = Annotated[ServedModel, Depends(_find_project)]


@router.get("/", dependencies=_READER)
def annif_info() -> schemas.ApiInfo:
    """Give the API's name, and the version of tagwright."""
    return schemas.ApiInfo(title="Annif REST API", version=tagwright.__version__)


@router.get("/openapi.json", include_in_schema=False)
def annif_openapi(request: Request) -> dict[str, Any]:
    return annif_document(request.app.openapi())


@router.get("/projects", dependencies=_READER)
def annif_projects(request: Request) -> schemas.Projects:
    """List the models as projects."""
    return schemas.Projects(projects=list(map(describe_project, request.app.state.models.values())))


@router.get("/projects/{project_id}", responses=error_responses(404), dependencies=_READER)
def annif_project(served: RequestedProject) -> schemas.Project:
    """Describe one model as a project."""
    return describe_project(served)


@router.get("/vocabs", dependencies=_READER)
def annif_vocabs(request: Request) -> schemas.Vocabs:
    """List each model's tags as a vocabulary."""
    return schemas.Vocabs(vocabs=[project.vocab for project in annif_projects(request).projects])


@router.post(
    "/projects/{project_id}/suggest",
    responses=_BODY_ERRORS,
    dependencies=_READER,
    response_model_exclude_unset=True,
)
async def annif_suggest(
    request: Request, served: RequestedProject, form: Annotated[schemas.SuggestForm, Form()]
) -> schemas.SubjectHits:
    """Suggest subjects for one text."""
    if "text" not in await request.form():  # FastAPI cannot tell an empty field from a missing one.
        raise Problem(400, "text: send it as a field of a URL-encoded form")
    (result,) = await run_slow(partial(_suggest, request, served, [form.document()], form))
    return schemas.SubjectHits(**result)


@router.post(
    "/projects/{project_id}/suggest-batch",
    responses=_BODY_ERRORS,
    dependencies=_READER,
    response_model_exclude_unset=True,
)
async def annif_suggest_batch(
    request: Request,
    served: RequestedProject,
    batch: schemas.Documents,
    options: Annotated[schemas.SubjectOptions, Query()],
) -> list[schemas.DocumentHits]:
    """Suggest subjects for each of several documents."""
    results = await run_slow(partial(_suggest, request, served, batch.documents, options))
    return [
        schemas.DocumentHits(**result, document_id=document.document_id)
        for result, document in zip(results, batch.documents, strict=True)
    ]


@router.post(
    "/projects/{project_id}/learn",
    status_code=204,
    responses=_BODY_ERRORS,
    dependencies=[Depends(require_writer)],
)
def annif_learn(
    served: RequestedProject,
    documents: Annotated[list[schemas.IndexedDocument], Body(max_length=MAX_BATCH_POSTS)],
) -> None:
    """Record each document's subjects as feedback. Unknown, deprecated and blocked URIs are skipped."""
    for document in documents:
        learn_subjects(served, document)


@router.post("/detect-language", responses=error_responses(400, 413), dependencies=_READER)
async def annif_detect_language(body: schemas.LanguageRequest) -> schemas.LanguageHits:
    """Share a score of 1 among the languages that a text may be in, by their probabilities.

    The whole score goes to null if the text has no letters, or if another language is over ten times as
    likely as any of them. Of Annif's languages, `ast`, `enm` and `gv` cannot be detected.
    """
    text = body.text[:_MAX_DETECTED_CHARACTERS]
    return schemas.LanguageHits(results=await run_slow(partial(_detect_language, text, body.languages)))


def annif_document(document: dict[str, Any]) -> dict[str, Any]:
    """Reduce the server's OpenAPI document to Annif's routes, with paths relative to /v1 as in Annif's."""
    paths = {
        path.removeprefix(router.prefix): operations
        for path, operations in document["paths"].items()
        if path.startswith(f"{router.prefix}/")
    }
    return document | {"servers": [{"url": router.prefix}], "paths": paths}


def _suggest(
    request: Request, served: ServedModel, documents: list[schemas.Document], options: schemas.SubjectOptions
) -> list[dict[str, Any]]:
    posts = [authorise_post(request, doc.fields(), doc.metadata.user_signature) for doc in documents]
    subjects = suggest_subjects(served, [post.fields for post in posts], options)
    return [
        {"results": hits} | ({"notice": post.notice} if post.notice else {})
        for post, hits in zip(posts, subjects, strict=True)
    ]


def _detect_language(text: str, languages: list[str]) -> list[schemas.LanguageHit]:
    probabilities = dict(_language_identifier().rank(text))
    for code, aliases in _LANGUAGE_ALIASES.items():
        probabilities[code] = max(probabilities[alias] for alias in aliases)
    if not probabilities.keys() >= set(languages):
        choices = ", ".join(sorted(probabilities))
        raise Problem(400, f"languages: one of them cannot be detected; choose from {choices}")
    if not any(map(str.isalpha, text)):
        return [schemas.LanguageHit(language=None, score=1)]
    asked = {code: probabilities[code] for code in languages}
    is_one_of_them = max(asked.values()) >= _MIN_RELATIVE_PROBABILITY * max(probabilities.values())
    hits = [
        schemas.LanguageHit(language=code, score=probability / sum(asked.values()) if is_one_of_them else 0)
        for code, probability in asked.items()
    ]
    hits.append(schemas.LanguageHit(language=None, score=0 if is_one_of_them else 1))
    return sorted(hits, key=lambda hit: -hit.score)


@cache
def _language_identifier() -> Any:
    # Loaded on first use, since most servers are never asked.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
