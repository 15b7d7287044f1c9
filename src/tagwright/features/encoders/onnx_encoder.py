"""A text encoder in 8 bits, which a model holds whole and ONNX Runtime runs on the CPU.

The network scales each layer's input by the largest value in it. So it is given one text a call, and no
vector depends on its batch. Threads share out the texts of a batch, and the products of a lone text.
"""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Array, Floats, Ids, Stored, to_arrays
from tagwright.core.cache import make_key
from tagwright.core.extras import require_extra
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import SettingsError
from tagwright.features.encoders.base import EncoderCache, post_texts, shorten_error
from tagwright.features.encoders.pooling import Pooling
from tagwright.features.encoders.sequences import SequenceEncoder
from tagwright.features.encoders.static import sum_tokens
from tagwright.kernels.quantised import QuantisedVectors

TABLE_INPUTS = ("token_codes", "token_scales")
"""The inputs under which a graph takes `OnnxEncoder.table`."""

_TEXTS_PER_JOB = 16
_THREADS_FOR_ONE_TEXT = 2
_MAX_WAITING_SHARE, _TEXTS_AFTER_WAITING = 0.3, 16
"""Threads that have to wait for a core take twice as long as one, so then some texts go without them."""
_MAX_SUMMED_TOKENS = 256
_FATAL_ONLY = 4
_MIN_VERSION = (1, 32)
"""Some earlier versions let a graph read any file that it names by an absolute path."""
_UPGRADE = "run: pip install --upgrade onnxruntime"


@dataclass(frozen=True, eq=False)
class OnnxEncoder:
    """A transformer that encodes texts without PyTorch.

    Attributes:
        graph: The serialised ONNX model, whose first output is the (1, tokens, width) vectors of the tokens.
        table: The embeddings of the tokens, unless the graph holds them. They are most of the weights, and
            out here they are mapped from the model file, so that they cost no time to load.
        tokenizer_json: The tokeniser, as one string.
        prompts: What it reads before a post, and before a tag.
        pooling: What it does with the graph's output.
        max_tokens: How many of a text's first tokens it reads.
    """

    graph: Annotated[NDArray[np.uint8], Stored("graph")]
    table: Annotated[QuantisedVectors | None, Stored("table")]
    tokenizer_json: Annotated[Strings, Stored("tokenizer")]
    prompts: Annotated[Strings, Stored("prompts")]
    pooling: Annotated[Pooling, Stored("pooling")]
    max_tokens: Annotated[int, Stored("tokens")]

    def encode_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        """Return (posts, dimensions) vectors of length 1, or 0 for a post without text."""
        session = self.load()
        return session.encode(post_texts(posts), session.post_prompt, self.max_tokens, runtime, "posts")

    def encode_tags(self, texts: list[str], runtime: Runtime) -> Floats:
        session = self.load()
        return session.encode(texts, session.tag_prompt, self.max_tokens, runtime, "tags")

    def sum_tokens(self, texts: list[str], runtime: Runtime) -> Floats:
        """Return (texts, width) sums of the `table`'s rows, at length 1, for more tokens than it reads."""
        assert self.table
        return sum_tokens(texts, self.load().tokenizer, self.table, _MAX_SUMMED_TOKENS, runtime)

    def load(self) -> "OnnxSession":
        """Return the encoder, ready to run. It is loaded only once."""
        return _sessions.get(self, "cpu", lambda: OnnxSession(self))

    def with_loaded(self, session: "OnnxSession") -> "OnnxEncoder":
        """Remember the session of an encoder that differs only in `max_tokens`."""
        _sessions.get(self, "cpu", lambda: session)
        return self


class OnnxSession(SequenceEncoder):
    """A loaded `OnnxEncoder`, which any number of threads can share.

    It takes the `tokenizer` of another session, if there is one, since a large one takes a second to load.
    """

    def __init__(self, encoder: OnnxEncoder, tokenizer: Any = None) -> None:
        require_extra("encoders", "a model with an encoder", "onnxruntime", "tokenizers")
        from tokenizers import Tokenizer

        self.tokenizer = tokenizer or Tokenizer.from_str(encoder.tokenizer_json[0])
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.post_prompt, self.tag_prompt = encoder.prompts
        self.max_tokens = encoder.max_tokens
        self._graph, self._pooling = encoder.graph, encoder.pooling
        table = () if encoder.table is None else (encoder.table.codes, encoder.table.scales[:, None])
        self._table = dict(zip(TABLE_INPUTS, table, strict=False))
        self._session = open_session(encoder.graph.tobytes())
        self._n_unthreaded = 1  # A command for one post would not repay a second session.
        self._input_names = [each.name for each in self._session.get_inputs()]
        self.dimensions = self._encode_batch(self.tokenise(["a"], "", self.max_tokens), "").shape[1]

    def fingerprint(self) -> str:
        return self._hash

    @cached_property
    def _hash(self) -> str:
        import onnxruntime

        arrays = self._graph, *self._table.values(), *to_arrays(self._pooling).values()
        prompts = (self.post_prompt, self.tag_prompt) if self._pooling.skips_prompt else ()
        return make_key("onnxruntime", onnxruntime.__version__, prompts, *arrays)

    def _make_batches(self, rows: list[int], sequences: Sequence[Ids]) -> Iterator[list[int]]:
        return (rows[start : start + _TEXTS_PER_JOB] for start in range(0, len(rows), _TEXTS_PER_JOB))

    def _encode_batch(self, sequences: list[Ids], prompt: str) -> Array:
        return np.array([self._run(self._session, token_ids, prompt) for token_ids in sequences])

    def _encode_alone(self, token_ids: Ids, prompt: str, threads: int) -> Array:
        self._n_unthreaded -= 1
        # The bits are known to stay the same only for the graphs of `build_bert`, which have no mask.
        if (
            threads < _THREADS_FOR_ONE_TEXT
            or self._n_unthreaded >= 0
            or "attention_mask" in self._input_names
        ):
            return self._run(self._session, token_ids, prompt)
        if not (session := _threaded_sessions.get(self)):
            session = _threaded_sessions[self] = open_session(self._graph.tobytes(), _THREADS_FOR_ONE_TEXT)
        clock, working = time.perf_counter(), time.thread_time()
        vector = self._run(session, token_ids, prompt)
        if time.thread_time() - working < (1 - _MAX_WAITING_SHARE) * (time.perf_counter() - clock):
            self._n_unthreaded = _TEXTS_AFTER_WAITING
        return vector

    def _run(self, session: Any, token_ids: Ids, prompt: str) -> Floats:
        n_skipped = self.count_prompt_tokens(prompt) if self._pooling.skips_prompt else 0
        inputs = make_inputs(token_ids) | self._table
        tokens = session.run(None, {name: inputs[name] for name in self._input_names})[0][0]
        return self._pooling.apply(tokens, n_skipped)


def make_inputs(token_ids: Ids) -> dict[str, Array]:
    """Return a batch of one sequence, as every input that an exported transformer may ask for."""
    batch = token_ids.astype(np.int64)[None]
    return {
        "input_ids": batch,
        "attention_mask": np.ones(batch.shape, np.int64),
        "token_type_ids": np.zeros(batch.shape, np.int64),
        "position_ids": np.arange(batch.size, dtype=np.int64)[None],
    }


def open_session(graph: bytes, threads: int = 1) -> Any:
    """Return an `InferenceSession` that runs on this many threads, one of which is the caller's."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It reads this when it is imported.
    import onnxruntime

    version = onnxruntime.__version__
    if tuple(map(int, version.split(".")[:2])) < _MIN_VERSION:
        raise SettingsError(f"ONNX Runtime {version} is too old to open an encoder safely; {_UPGRADE}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Threads sleep between texts.
    options.enable_mem_pattern = False  # It would keep a plan for each length of text.
    options.log_severity_level = _FATAL_ONLY
    # A graph may name files to read its weights from, which one out of a model file must not do.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        # The operator that this optimiser brings in is four times as slow as the two that it replaces.
        return onnxruntime.InferenceSession(
            graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
    except Exception as error:  # Its errors have no common base.
        raise SettingsError(
            f"ONNX Runtime {version} cannot load the encoder ({shorten_error(error)}); {_UPGRADE}"
        ) from None


_sessions = EncoderCache[OnnxSession]()
_threaded_sessions = WeakKeyDictionary[OnnxSession, Any]()
if hasattr(os, "register_at_fork"):  # A child would inherit such a session without its threads.
    os.register_at_fork(before=_threaded_sessions.clear)
