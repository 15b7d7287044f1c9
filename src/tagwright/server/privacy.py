"""What a reader without the token may not learn: a user's habits, and which posts the model has seen."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import Request

from tagwright.server.access import has_token, is_signed

_USER_IGNORED = "The user was ignored, since the request has neither the token nor that user's signature."
_SIMILAR_POSTS_HIDDEN = "Similar posts are listed only with the token."


class PermittedPost(NamedTuple):
    """A post, reduced to what its sender may ask about."""

    fields: dict[str, Any]
    has_token: bool
    notice: str = ""
    """What the reply must say about a field that was dropped."""

    def shown(self, result: dict[str, Any]) -> dict[str, Any]:
        """Return the post's result without what its sender may not see, and with a `notice` that says so."""
        notice = self.notice
        explanations = [hit["explanation"] for hit in result["tags"] if "explanation" in hit]
        if explanations and not self.has_token:
            # They name training posts, and a similarity of 1 would confirm a guess at one's text.
            for explanation in explanations:
                explanation["similar_posts"] = []
            notice = f"{notice} {_SIMILAR_POSTS_HIDDEN}".lstrip()
        return result | {"notice": notice} if notice else result


def permitted(request: Request, fields: Mapping[str, Any], signature: str | None) -> PermittedPost:
    """Drop a post's `user`, unless the request has the token or `signature` is that user's."""
    trusted, user = has_token(request), fields.get("user")
    if trusted or not user or is_signed(request, user, signature or ""):
        return PermittedPost(dict(fields), trusted)
    return PermittedPost({key: value for key, value in fields.items() if key != "user"}, False, _USER_IGNORED)
