"""The routes for suggestions, completion and feedback.

`/suggest` and `/suggest-batch` take one path, `_answer`: check access, parse the JSON or the form, call the
tagger, and redact the results. `app.py` calls them without FastAPI's routing, dependencies and body parsing,
which are slow beside a suggestion and cannot take both JSON and a form on one route.

A route's docstring is its description in the OpenAPI document.
"""

import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Header, Query, Request
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile

from tagwright.core.posts import MEDIA_FIELDS
from tagwright.engine.predict import format_result
from tagwright.io.markup import PlainText, strip_html
from tagwright.io.read import read_document
from tagwright.server import monitoring, schemas
from tagwright.server.access import authorise_post, require_reader, require_writer
from tagwright.server.messages import JsonReply, media_type, read_body
from tagwright.server.models import ServedModel
from tagwright.server.problems import SEND_JSON, Problem, error_responses, invalid_field, invalid_json
from tagwright.server.schemas import BatchRequest, SuggestRequest
from tagwright.tagger import Tagger, limit_speech

FORM_TYPE = "multipart/form-data"
FILE_FIELDS = (*MEDIA_FIELDS, "document")

_MAX_SPEECH_SECONDS, _MAX_ANONYMOUS_SPEECH_SECONDS = 600, 30
"""Only so much of an upload is transcribed, since a small file can hold hours of speech."""
MODEL_DESCRIPTION = "Which model answers: its file name without the suffix. The default is the first."

_QUERY_ERRORS = error_responses(401, 403, 404, 422, 503)
_BODY_ERRORS = error_responses(400, 413, 415) | _QUERY_ERRORS
_LIST_FIELDS = ("vector", "known", "only", "exclude")
_MAX_FORM_FIELDS = 2 * schemas.MAX_FILTER_TAGS + schemas.MAX_POST_TAGS + 100
_MAX_QUICK_CHARACTERS = 10_000
_MAX_QUICK_TAGS = 100

T = TypeVar("T")
Body = SuggestRequest | BatchRequest


router = APIRouter(tags=["Tags"])
suggest_router = APIRouter(tags=["Tags"], responses=_BODY_ERRORS)
# Feedback is written on the default thread pool, which batches must not be able to use up.
_slow_threads = CapacityLimiter(2)
# A vocabulary's first picture may wait minutes for an encoder, which must not hold up any text.
_upload_threads = CapacityLimiter(2)
# Nor may batches hold up a single post that only waits for its encoder.
_encoder_threads = CapacityLimiter(2)


async def _find_model(
    request: Request, model: Annotated[str, Query(description=MODEL_DESCRIPTION)] = ""
) -> ServedModel:
    models: dict[str, ServedModel] = request.app.state.models
    if model and model not in models:
        raise Problem(404, f"there is no such model; choose from {', '.join(models)}")
    return models[model or next(iter(models))]


RequestedModel = Annotated[ServedModel, Depends(_find_model)]


@suggest_router.post("/suggest", response_model=schemas.Result)
async def suggest(request: Request) -> JsonReply:
    """Suggest tags for one post. Send JSON, or a form with a picture, a clip, a sound or a document."""
    return await _answer(request, SuggestRequest)


@suggest_router.post("/suggest-batch", response_model=schemas.BatchResult)
async def suggest_batch(request: Request) -> JsonReply:
    """Suggest tags for each of several posts."""
    return await _answer(request, BatchRequest)


@router.get(
    "/complete",
    response_model=schemas.Completions,
    responses=_QUERY_ERRORS,
    dependencies=[Depends(require_reader)],
)
def complete(
    served: RequestedModel,
    q: Annotated[str, Query(max_length=schemas.MAX_NAME_CHARACTERS, description="What has been typed.")],
    k: Annotated[int, Query(ge=1, le=schemas.MAX_K, description="Return at most this many tags.")] = 10,
    language: Annotated[
        schemas.Name, Query(description="Match and show the vocabulary's labels in this language.")
    ] = "",
) -> JsonReply:
    """List the commonest tags whose name or alias has a word that starts with `q`, in any case."""
    hits = served.tagger.complete(q, k, language=language or None)
    return JsonReply({"tags": format_result("", hits)["tags"]})


@router.post("/feedback", responses=_BODY_ERRORS, dependencies=[Depends(require_writer)])
def feedback(
    body: schemas.FeedbackRequest,
    served: RequestedModel,
    key: Annotated[
        schemas.Name,
        Header(alias="Idempotency-Key", description="Any unique string. A retry with it counts once."),
    ] = "",
) -> schemas.FeedbackReceipt:
    """Learn from a post's tags. They are on disk, and in effect in every worker, before the reply is sent."""
    accepted, rejected = body.accepted or [], body.rejected or []
    recorded = served.tagger.learn(body.raw_fields(), accepted, rejected, key=key or None)
    if recorded:
        monitoring.count_feedback(served.name, len(accepted), len(rejected))
    return schemas.FeedbackReceipt(recorded=recorded)


async def run_slow(call: Callable[[], T]) -> T:
    """Run a slow call on a thread, so that it does not hold up the suggestions for someone who is typing."""
    return await to_thread.run_sync(call, limiter=_slow_threads)


async def _answer(request: Request, schema: type[Body]) -> JsonReply:
    await require_reader(request)
    name = request.query_params.get("model", "") if request.scope["query_string"] else ""
    served, kind = await _find_model(request, name), media_type(request.scope)
    if schema is SuggestRequest and kind == FORM_TYPE:
        async with request.form(  # Leaving deletes the files.
            max_files=len(FILE_FIELDS), max_fields=_MAX_FORM_FIELDS, max_part_size=schemas.MAX_BODY_BYTES
        ) as form:
            return await _schedule(request, served, *_parse_form(form))
    body = _validate(schema, _parse_json(await read_body(request.receive), kind))
    return await _schedule(request, served, body, {})


async def _schedule(
    request: Request, served: ServedModel, body: Body, files: Mapping[str, UploadFile]
) -> JsonReply:
    """Answer on the event loop, together with like requests, or else on the threads for its kind."""
    if files:
        threads = _upload_threads
    elif not _is_quick(body):
        threads = _slow_threads
    elif served.runs_encoder:
        threads = _encoder_threads
    elif isinstance(body, SuggestRequest) and body.vector is None:
        post = authorise_post(request, body.fields(), body.user_signature)
        post_id = post.fields.pop("id", "")
        hits = await served.batcher.suggest(served.tagger, post.fields, body.options())
        return JsonReply(post.redact(format_result(post_id, hits)))
    else:
        return _predict(request, served, body, files)
    return await to_thread.run_sync(_predict, request, served, body, files, limiter=threads)


def _predict(request: Request, served: ServedModel, body: Body, files: Mapping[str, UploadFile]) -> JsonReply:
    posts = [authorise_post(request, post.fields(), post.user_signature) for post in body.posts]
    if isinstance(body, BatchRequest):
        # Each post gets a text, since the readers refuse a table that has no known column.
        results = served.tagger.iter_results([{"text": ""} | post.fields for post in posts], **body.options())
        redacted = [post.redact(result) for post, result in zip(posts, results, strict=True)]
        return JsonReply({"results": redacted})
    (post,), tagger = posts, served.tagger
    fields: dict[str, Any] = post.fields
    if files:
        uploads = {name: upload.file.read() for name, upload in files.items()}
        tagger = limit_speech(
            tagger, _MAX_SPEECH_SECONDS if post.has_token else _MAX_ANONYMOUS_SPEECH_SECONDS
        )
        if "document" in uploads:
            fields |= _read_document(uploads.pop("document"), body)
        elif not (body.title or body.text or body.item):
            _check_media(uploads, tagger)
        fields |= uploads
    post_id = fields.pop("id", "")
    hits = tagger.suggest(**fields, **body.options())
    return JsonReply(post.redact(format_result(post_id, hits)))


def _read_document(content: bytes, body: SuggestRequest) -> dict[str, str]:
    """Return a document's title and text. The request's own title wins, and its text goes first."""
    document = read_document(content, "the document")
    text = f"{strip_html(body.text or '')}\n{document['text']}".strip()
    limit = schemas.MAX_EXPLAINED_CHARACTERS if body.explain else schemas.MAX_TEXT_CHARACTERS
    if not 0 < len(text) <= limit:
        problem = f"has more than {limit:,} characters; send a part of it" if text else "has no text"
        raise Problem(422, f"the document {problem}")
    return {
        "title": body.title or document.get("title", "")[: schemas.MAX_TITLE_CHARACTERS],
        "text": PlainText(text),
    }


def _is_quick(body: Body) -> bool:
    """Return whether a request asks for little enough to run on the event loop."""
    return (
        isinstance(body, SuggestRequest)
        and body.n_characters <= _MAX_QUICK_CHARACTERS
        and body.k + len(body.exclude or ()) <= _MAX_QUICK_TAGS
        and not (body.explain or body.only or body.language or body.new_tags)  # These may read every tag.
    )


def _check_media(uploads: Mapping[str, bytes], tagger: Tagger) -> None:
    """Refuse files that the model cannot read, since the commonest tags would pass for theirs."""
    if uploads.keys() & tagger.media_fields or tagger.transcribe(uploads, strict=True):
        return
    remedy = " or ".join([*tagger.media_fields, "a text"])
    if recordings := [field for field in tagger.model.views.speech_fields() if field in uploads]:
        raise Problem(422, f"no speech was found in the {recordings[0]}; send {remedy}")
    raise Problem(422, f"this model has learnt from no {' or '.join(uploads)}; send {remedy}")


def _parse_json(body: bytes, kind: str) -> Any:
    if not (kind.startswith("application/") and kind.endswith(("/json", "+json"))):
        raise Problem(415, SEND_JSON)
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        raise invalid_json(error.msg, error.pos) from None
    except (ValueError, RecursionError):
        raise Problem(400, "the body cannot be parsed; send JSON in UTF-8") from None


def _parse_form(form: FormData) -> tuple[Body, dict[str, UploadFile]]:
    """Split a form into its fields and its files. The files' own names are never used."""
    # A browser sends a file with no name and no bytes where none was chosen.
    parts = [(name, part) for name, part in form.multi_items() if isinstance(part, UploadFile)]
    uploads = [(name, file) for name, file in parts if file.size or file.filename]
    files = dict(uploads)
    if len(files) < len(uploads) or files.keys() - FILE_FIELDS:
        raise Problem(422, "send each file once, under the name image, video, audio or document")
    if empty := [name for name, file in files.items() if not file.size]:
        raise Problem(422, f"the {empty[0]} is empty; send another file")
    texts = FormData([(name, part) for name, part in form.multi_items() if isinstance(part, str) and part])
    fields = {name: texts.getlist(name) if name in _LIST_FIELDS else texts[name] for name in texts}
    context = schemas.WITH_FILES if files else None
    return _validate(SuggestRequest, fields, strict=False, context=context), files


def _validate(schema: type[Body], fields: Any, **options: Any) -> Body:
    try:
        return schema.model_validate(fields, **options)
    except ValidationError as error:
        first = error.errors()[0]
        raise invalid_field(first["loc"], first) from None
