"""A model's encoder of texts, with any weights of its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from tagwright.arrays import Floats, Stored
from tagwright.core.extras import require_extra
from tagwright.core.posts import Posts
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.referred import Referred
from tagwright.features.encoders.texts import post_texts

if TYPE_CHECKING:
    from tagwright.features.encoders.transformer import Transformer


@dataclass(frozen=True, eq=False)
class Pretrained(Referred["Transformer"]):
    tokens: Annotated[int, Stored("tokens")]
    """How many of a post's first tokens it reads."""
    tuned: Annotated[Weights | None, Stored("tuned")] = None

    def of_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        transformer = self.opened(runtime.device)
        return transformer.encode(post_texts(posts), transformer.post_prompt, self.tokens, runtime, "posts")

    def of_tags(self, texts: list[str], runtime: Runtime) -> Floats:
        transformer = self.opened(runtime.device)
        return transformer.encode(texts, transformer.tag_prompt, self.tokens, runtime, "tags")

    def _open(self, device: str, offline: bool) -> "Transformer":
        require_extra("neural", "a model with an encoder")
        from tagwright.features.encoders.loading import open_model
        from tagwright.features.encoders.transformer import Transformer

        name, revision = self.reference
        return Transformer(open_model(name, revision, offline), device, self.tuned)
