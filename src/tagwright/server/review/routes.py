"""The routes that the review app's page calls. They are not a public interface."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from tagwright.io.formats.csv import format_csv_row
from tagwright.io.outputs import dump_json
from tagwright.tools.apply.plan import Plan
from tagwright.tools.review import cards, queues, tags
from tagwright.tools.review.session import Review, Verdict

_MAX_DIFF_LINES = 5000

router = APIRouter(prefix="/api")


class Json(JSONResponse):
    """JSON in ASCII, which can hold a file name that is not valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


async def _get_review(request: Request, x_version: Annotated[str, Header()] = "") -> Review:
    review: Review = request.app.state.review
    _check_version(review, x_version)
    return review


def _check_version(review: Review, version: str) -> None:
    if version and version != review.version:
        raise HTTPException(409, "the posts have been read again since this page was opened; reload it")


Current = Annotated[Review, Depends(_get_review)]


async def _check_row(review: Current, row: int) -> int:
    return _find_row(review, row)


def _find_row(review: Review, row: int) -> int:
    if not 0 <= row < len(review.collection.posts):
        raise HTTPException(404, f"there is no post {row + 1}; choose a queue")
    return row


Row = Annotated[int, Depends(_check_row)]


@router.get("/summary")
def summary(review: Current, x_version: Annotated[str, Header()] = "") -> Json:
    if not x_version:  # The page has just been loaded.
        review.refresh()
    return Json(review.summarise())


@router.get("/queues/{queue}")
def list_queue(review: Current, queue: queues.Queue) -> Json:
    return Json(queues.list_queue(review, queue))


@router.get("/posts/{row}")
def card(review: Current, row: Row) -> Json:
    return Json(cards.make_card(review, row))


@router.post("/posts/{row}/reasons")
def reasons(review: Current, row: Row, choices: list[str]) -> Json:
    return Json(cards.explain_choices(review, row, choices))


@router.get("/posts/{row}/picture")
def picture(review: Current, row: Row) -> Response:
    return Response(cards.render_picture(review, row), media_type="image/jpeg")


@router.get("/completions")
def complete(review: Current, prefix: str) -> Json:
    return Json(
        [hit.tag for hit in review.suggester.tagger.complete(prefix, language=review.suggester.language)]
    )


@router.post("/decide")
def decide(
    review: Current, verdicts: list[Verdict], first: str = "", x_version: Annotated[str, Header()] = ""
) -> Json:
    with review.lock:
        _check_version(review, x_version)  # The files may have been written while this waited for the lock.
        review.decide([verdict._replace(row=_find_row(review, verdict.row)) for verdict in verdicts], first)
    return Json({"summary": review.summarise()})


@router.post("/undo")
def undo(review: Current) -> Json:
    return Json({"rows": review.undo(), "summary": review.summarise()})


@router.get("/tags")
def count_tags(review: Current) -> Json:
    return Json(tags.count_tags(review))


@router.get("/candidates")
def candidates(review: Current, tag: str) -> Json:
    return Json(tags.list_candidates(review, tag))


@router.get("/synonyms")
def synonyms(review: Current) -> Json:
    return Json(tags.list_synonyms(review))


@router.get("/new-tags")
def new_tags(review: Current) -> Json:
    return Json(tags.list_new_tags(review))


@router.post("/merge")
def merge(review: Current, aliases: list[str], tag: Annotated[str, Body()]) -> Json:
    tags.merge_tags(review, aliases, tag)
    return Json({"summary": review.summarise()})


@router.get("/changes")
def changes(review: Current) -> Json:
    plan = review.plan()
    if not review.collection.place.is_writable:
        return Json(_describe_plan(plan) | {"table": _format_table(plan)})
    diff = list(plan.format_diff())
    return Json(
        _describe_plan(plan)
        | {"hash": plan.hash(), "diff": diff[:_MAX_DIFF_LINES], "is_cut": len(diff) > _MAX_DIFF_LINES}
    )


@router.post("/write")
def write(review: Current, shown: str = "") -> Json:
    return Json(_describe_plan(review.write(shown)) | {"summary": review.summarise()})


def _describe_plan(plan: Plan) -> dict[str, Any]:
    problems = [f"{plan.collection.get_name(row)}: {why}" for row, why in sorted(plan.problems.items())]
    return {"posts": len(plan.changes), "problems": problems}


def _format_table(plan: Plan) -> list[str]:
    records = ((row, plan.collection.make_record(row, change)) for row, change in plan.changes.items())
    rows = (
        (plan.collection.get_name(row), *map(dump_json, (each.added, each.removed))) for row, each in records
    )
    return ["id,added,removed", *map(format_csv_row, rows)]
