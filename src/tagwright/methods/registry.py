"""Finding and describing methods by name. A method's module is imported only when it is asked for."""

import difflib
import pkgutil
from typing import Any

from tagwright.errors import SettingsError
from tagwright.methods.base import Method
from tagwright.methods.settings import Settings

DEFAULT_METHOD = "auto"

# The methods that `auto` uses unasked, if the data meets their needs. Their order is a priority: the first
# source fills a ranking whose candidates run out, and the first with similar posts explains a tag.
AUTO_SOURCES = {
    "label-tree": "tagwright.methods.sources.label_tree:LabelTree",
    "personal-tree": "tagwright.methods.sources.label_tree:PersonalTree",
    "softmax": "tagwright.methods.sources.softmax:Softmax",
    "token-vectors": "tagwright.methods.sources.token_vectors:TokenVectorMatch",
    "neighbours": "tagwright.methods.sources.neighbours:Neighbours",
    "centroid": "tagwright.methods.sources.bag_of_words:Centroid",
    "triggers": "tagwright.methods.sources.bag_of_words:Triggers",
    "name-match": "tagwright.methods.sources.name_match:NameMatch",
    "word-match": "tagwright.methods.sources.word_match:WordMatch",
    "self-training": "tagwright.methods.sources.self_training:SelfTraining",
    "dense-ridge": "tagwright.methods.sources.dense:DenseRidge",
    "dense-classifier": "tagwright.methods.sources.dense:DenseClassifier",
    "dense-tokens": "tagwright.methods.sources.dense:DenseTokens",
    "dense-neighbours": "tagwright.methods.sources.dense:DenseNeighbours",
    "dense-names": "tagwright.methods.sources.dense:DenseNames",
    "picture-classifier": "tagwright.methods.sources.media:PictureClassifier",
    "picture-neighbours": "tagwright.methods.sources.media:PictureNeighbours",
    "picture-names": "tagwright.methods.sources.picture_names:PictureNames",
    "sound-classifier": "tagwright.methods.sources.media:SoundClassifier",
    "sound-neighbours": "tagwright.methods.sources.media:SoundNeighbours",
    "vector-classifier": "tagwright.methods.sources.vectors:VectorClassifier",
    "vector-neighbours": "tagwright.methods.sources.vectors:VectorNeighbours",
    "history": "tagwright.methods.sources.history:History",
    "mp-u": "tagwright.methods.sources.popularity:MostPopularByUser",
    "mp-c": "tagwright.methods.sources.popularity:MostPopularByCategory",
    "co-occurrence": "tagwright.methods.sources.popularity:CoOccurrence",
    "mp": "tagwright.methods.sources.popularity:MostPopular",
    "pitf": "tagwright.methods.published.factorisation:Pitf",
}

_METHODS = {
    "auto": "tagwright.methods.auto.auto:Auto",
    **AUTO_SOURCES,
    "one-vs-all": "tagwright.methods.published.one_vs_all:OneVsAll",
    "fastxml": "tagwright.methods.published.post_trees.fastxml:FastXml",
    "pfastrexml": "tagwright.methods.published.post_trees.fastxml:PfastreXml",
    "mlrf": "tagwright.methods.published.post_trees.mlrf:Mlrf",
    "low-rank": "tagwright.methods.published.embeddings.linear:LowRank",
    "cplst": "tagwright.methods.published.embeddings.linear:Cplst",
    "leml": "tagwright.methods.published.embeddings.linear:Leml",
    "sleec": "tagwright.methods.published.embeddings.sleec:Sleec",
    "fpml": "tagwright.methods.published.embeddings.fpml:Fpml",
    "tagcombine": "tagwright.methods.published.content.tagcombine:TagCombine",
    "tag2word": "tagwright.methods.published.content.tag2word:Tag2Word",
    "spectral-cluster": "tagwright.methods.published.content.spectral_cluster:SpectralCluster",
    "tag-lda": "tagwright.methods.published.tag_lda:TagLda",
    "fm": "tagwright.methods.published.factorisation:FactorisationMachine",
    "galaxc": "tagwright.methods.published.galaxc.galaxc:Galaxc",
    "text-cnn": "tagwright.methods.published.neural.text_presets:TextCnn",
    "trigger-cnn": "tagwright.methods.published.neural.text_presets:TriggerCnn",
    "capsule": "tagwright.methods.published.neural.text_presets:Capsule",
    "topic-lstm": "tagwright.methods.published.neural.text_presets:TopicLstm",
    "cnn-lstm": "tagwright.methods.published.neural.text_presets:CnnLstm",
    "rcnn": "tagwright.methods.published.neural.text_presets:Rcnn",
    "position-attention": "tagwright.methods.published.neural.text_presets:PositionAttention",
    "han": "tagwright.methods.published.neural.text_presets:Han",
    "seq2seq": "tagwright.methods.published.neural.text_presets:Seq2seq",
    "chained-hierarchy": "tagwright.methods.published.neural.text_presets:ChainedHierarchy",
    "tag-gcn": "tagwright.methods.published.neural.text_presets:TagGcn",
    "label-attention": "tagwright.methods.published.neural.text_presets:LabelAttention",
    "hyperbolic": "tagwright.methods.published.neural.text_presets:Hyperbolic",
    "user-id": "tagwright.methods.published.neural.text_presets:UserId",
    "user-node2vec": "tagwright.methods.published.neural.text_presets:UserNode2vec",
    "user-autoencoder": "tagwright.methods.published.neural.text_presets:UserAutoencoder",
    "user-memory": "tagwright.methods.published.neural.text_presets:UserMemory",
    "user-history-mlp": "tagwright.methods.published.neural.text_presets:UserHistoryMlp",
    "user-item-tag-gcn": "tagwright.methods.published.neural.text_presets:UserItemTagGcn",
    "image-cnn": "tagwright.methods.published.neural.media_presets:ImageCnn",
    "image-autoencoder": "tagwright.methods.published.neural.media_presets:ImageAutoencoder",
    "resnet-adversarial": "tagwright.methods.published.neural.media_presets:ResnetAdversarial",
    "concat": "tagwright.methods.published.neural.media_presets:Concat",
    "alternating-coattention": "tagwright.methods.published.neural.media_presets:AlternatingCoattention",
    "parallel-coattention": "tagwright.methods.published.neural.media_presets:ParallelCoattention",
    "video-concat": "tagwright.methods.published.neural.media_presets:VideoConcat",
    "parallel-lstm": "tagwright.methods.published.neural.media_presets:ParallelLstm",
    "video-transformer": "tagwright.methods.published.neural.media_presets:VideoTransformer",
    "cnn-permlp": "tagwright.methods.published.neural.media_presets:CnnPermlp",
    "ch-permlp": "tagwright.methods.published.neural.media_presets:ChPermlp",
    "cm-permlp": "tagwright.methods.published.neural.media_presets:CmPermlp",
    "pairwise-cnn": "tagwright.methods.published.neural.media_presets:PairwiseCnn",
    "bp-mll": "tagwright.methods.published.neural.media_presets:BpMll",
}


def method_names() -> list[str]:
    """Return the name of every method, with the default first."""
    return list(_METHODS)


def find_method(name: str) -> type[Method]:
    """Import and return the method with this name.

    Raises:
        SettingsError: If there is none. The message suggests the closest name.
    """
    if name not in _METHODS:
        raise SettingsError(f"unknown method {name!r}; {_suggest_method(name)}")
    method: type[Method] = pkgutil.resolve_name(_METHODS[name])
    return method


def describe_methods() -> list[dict[str, Any]]:
    """Describe every method as plain data."""
    return [describe_method(find_method(name)) for name in method_names()]


def describe_method(method: type[Method]) -> dict[str, Any]:
    """Return a method's name, summary, needs and settings as plain data."""
    return {
        "name": method.name,
        "summary": method.summary,
        "default": method.name == DEFAULT_METHOD,
        "needs": [need.description for need in method.needs],
        "settings": describe_settings(method.Settings),
    }


def describe_settings(settings: type[Settings]) -> list[dict[str, Any]]:
    """Return each setting's name, default and description, with a method's own before the shared ones."""
    fields, defaults = settings.model_fields, settings.parse({}).model_dump(mode="json")
    return [
        {"name": name, "default": default, "description": " ".join((fields[name].description or "").split())}
        for name, default in sorted(defaults.items(), key=lambda item: item[0] in Settings.model_fields)
    ]


def _suggest_method(name: str) -> str:
    if "," in name:
        return "name one; --with adds others to auto, and `tagwright compare` measures several"
    close = difflib.get_close_matches(name.casefold(), method_names(), n=1, cutoff=0.5)
    return (f"did you mean {close[0]!r}? " if close else "") + "`tagwright methods` lists them all"
