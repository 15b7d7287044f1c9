"""Suggestions, completion and feedback."""

import json
from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from tagwright.engine.suggestion import as_result
from tagwright.server import limits, shapes, uploads, work
from tagwright.server.access import may_read, may_write
from tagwright.server.privacy import permitted
from tagwright.server.problems import Problem, documented
from tagwright.server.served import Served

_OF_ANY = (401, 403, 404, 422, 503)
_OF_A_BODY = (400, 413, 415, *_OF_ANY)

router = APIRouter(tags=["Tags"])


async def _chosen(
    request: Request,
    model: Annotated[
        str, Query(description="A model file's name without its suffix. Default: the first.")
    ] = "",
) -> Served:
    models: dict[str, Served] = request.app.state.models
    if model and model not in models:
        raise Problem(404, f"there is no such model; choose from {', '.join(models)}")
    return models[model or next(iter(models))]


Chosen = Annotated[Served, Depends(_chosen)]


async def suggest(request: Request, question: shapes.Question, served: Chosen) -> JSONResponse:
    """The best tags for one post. As a form, it may have a picture, a clip or a sound."""
    ask = partial(_answer, request, question, {}, served)
    return ask() if work.is_quick(question) else await work.run(ask)


def _answer(
    request: Request, question: shapes.Question, files: Mapping[str, UploadFile], served: Served
) -> JSONResponse:
    if files and not (question.title or question.text or question.item):
        _check_learnt(files, served.model.views.media_fields())
    asked = permitted(request, question.fields(), question.user_signature)
    post: dict[str, Any] = asked.fields | {field: upload.file.read() for field, upload in files.items()}
    post_id = post.pop("id", "")
    return JSONResponse(asked.shown(as_result(post_id, served.tagger.suggest(**post, **question.options()))))


def _check_learnt(sent: Collection[str], learnt: list[str]) -> None:
    """Or else the commonest tags would pass for the file's."""
    if set(sent).isdisjoint(learnt):
        remedy = " or ".join([*learnt, "a text"])
        raise Problem(422, f"this model has learnt from no {' or '.join(sent)}; send {remedy}")


class _SuggestRoute(APIRoute):
    """Calls `suggest` directly for a sound request, since resolving dependencies is half of FastAPI's time.

    Any other request takes the usual way, which words its error.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            await may_read(request)
            chosen = partial(_chosen, request, request.query_params.get("model", ""))
            if _media_type(request) == uploads.MEDIA_TYPE:
                served = await chosen()
                async with uploads.uploaded(request) as (asked, files):
                    return await work.run(partial(_answer, request, asked, files, served))
            if (question := await _question_in(request)) is None:
                return await usual(request)
            return await suggest(request, question, await chosen())

        return handle


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0]


async def _question_in(request: Request) -> shapes.Question | None:
    if _media_type(request) == "application/json":
        try:
            body = await request.body()
        except ClientDisconnect:  # The tag box drops a request when the author types on.
            raise Problem(400, "the connection closed before the body had arrived") from None
        with suppress(ValueError, RecursionError):
            return shapes.Question.model_validate(json.loads(body))
    return None


router.add_api_route(
    "/suggest",
    suggest,
    methods=["POST"],
    response_model=shapes.Result,
    responses=documented(*_OF_A_BODY),
    route_class_override=_SuggestRoute,
)


@router.post(
    "/suggest-batch",
    response_model=shapes.Results,
    responses=documented(*_OF_A_BODY),
    dependencies=[Depends(may_read)],
)
async def suggest_batch(request: Request, batch: shapes.Batch, served: Chosen) -> JSONResponse:
    """The best tags for each of many posts."""
    return await work.run(partial(_answer_batch, request, batch, served))


def _answer_batch(request: Request, batch: shapes.Batch, served: Served) -> JSONResponse:
    asked = [permitted(request, post.fields(), post.user_signature) for post in batch.posts]
    # A text for each, since the readers take a table with no known column for a mistake.
    results = served.tagger.iter_results([{"text": ""} | post.fields for post in asked], **batch.options())
    return JSONResponse({"results": [post.shown(each) for post, each in zip(asked, results, strict=True)]})


@router.get(
    "/complete",
    response_model=shapes.Completions,
    responses=documented(*_OF_ANY),
    dependencies=[Depends(may_read)],
)
def complete(
    served: Chosen,
    q: Annotated[str, Query(max_length=limits.NAME_CHARACTERS, description="What has been typed.")],
    k: Annotated[int, Query(ge=1, le=limits.K, description="The most tags to give.")] = 10,
    language: Annotated[
        str, Query(max_length=limits.NAME_CHARACTERS, description="Of the vocabulary's labels.")
    ] = "",
) -> JSONResponse:
    """The tags that a few typed letters may be the start of."""
    hits = served.tagger.complete(q, k, language=language or None)
    return JSONResponse({"tags": as_result("", hits)["tags"]})


@router.post("/feedback", responses=documented(*_OF_A_BODY), dependencies=[Depends(may_write)])
def feedback(
    given: shapes.Feedback,
    served: Chosen,
    key: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            max_length=limits.NAME_CHARACTERS,
            description="Any unique string. A retry with the same one counts once.",
        ),
    ] = "",
) -> shapes.Receipt:
    """Learn from a post's tags. The row is on disk, and in effect, before the reply is sent."""
    recorded = served.learn(given.posted(), given.accepted or [], given.rejected or [], key or None)
    return shapes.Receipt(recorded=recorded)
