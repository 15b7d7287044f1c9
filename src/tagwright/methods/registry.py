"""Methods by name. A method's module is imported only when it is asked for."""

import difflib
import pkgutil

from tagwright.errors import SettingsError
from tagwright.methods.protocol import Method

DEFAULT_METHOD = "auto"

_LOCATIONS = {
    "auto": "auto.auto:Auto",
    "label-tree": "extreme.label_tree:LabelTree",
    "one-vs-all": "extreme.one_vs_all:OneVsAll",
    "fastxml": "post_trees.fastxml:FastXml",
    "pfastrexml": "post_trees.pfastrexml:PfastreXml",
    "mlrf": "post_trees.mlrf:Mlrf",
    "low-rank": "embeddings.low_rank:LowRank",
    "cplst": "embeddings.cplst:Cplst",
    "leml": "embeddings.leml:Leml",
    "sleec": "embeddings.sleec:Sleec",
    "fpml": "noisy.fpml:Fpml",
    "neighbours": "content.neighbours:Neighbours",
    "centroid": "content.centroid:Centroid",
    "softmax": "content.softmax:Softmax",
    "triggers": "content.triggers:Triggers",
    "name-match": "content.name_match:NameMatch",
    "dense-neighbours": "dense.neighbours:DenseNeighbours",
    "dense-names": "dense.names:DenseNames",
    "dense-classifier": "dense.classifier:DenseClassifier",
    "picture-neighbours": "media.neighbours:PictureNeighbours",
    "picture-classifier": "media.classifier:PictureClassifier",
    "sound-neighbours": "media.neighbours:SoundNeighbours",
    "sound-classifier": "media.classifier:SoundClassifier",
    "tagcombine": "content.tagcombine:TagCombine",
    "tag2word": "content.tag2word:Tag2Word",
    "spectral-cluster": "content.spectral_cluster:SpectralCluster",
    "co-occurrence": "relevance.co_occurrence:CoOccurrence",
    "tag-lda": "relevance.tag_lda:TagLda",
    "mp": "personal.most_popular:MostPopular",
    "mp-u": "personal.most_popular_by_user:MostPopularByUser",
    "mp-c": "personal.most_popular_by_category:MostPopularByCategory",
    "history": "personal.history:History",
    "personal-tree": "personal.personal_tree:PersonalTree",
    "pitf": "personal.pitf:Pitf",
    "fm": "personal.fm:FactorisationMachine",
    "galaxc": "galaxc.galaxc:Galaxc",
    "text-cnn": "neural.text_presets:TextCnn",
    "trigger-cnn": "neural.text_presets:TriggerCnn",
    "capsule": "neural.text_presets:Capsule",
    "topic-lstm": "neural.text_presets:TopicLstm",
    "cnn-lstm": "neural.text_presets:CnnLstm",
    "rcnn": "neural.text_presets:Rcnn",
    "position-attention": "neural.text_presets:PositionAttention",
    "han": "neural.text_presets:Han",
    "seq2seq": "neural.tag_presets:Seq2seq",
    "chained-hierarchy": "neural.tag_presets:ChainedHierarchy",
    "tag-gcn": "neural.tag_presets:TagGcn",
    "label-attention": "neural.tag_presets:LabelAttention",
    "hyperbolic": "neural.tag_presets:Hyperbolic",
    "user-id": "neural.user_presets:UserId",
    "user-node2vec": "neural.user_presets:UserNode2vec",
    "user-autoencoder": "neural.user_presets:UserAutoencoder",
    "user-memory": "neural.user_presets:UserMemory",
    "user-history-mlp": "neural.user_presets:UserHistoryMlp",
    "user-item-tag-gcn": "neural.user_presets:UserItemTagGcn",
    "image-cnn": "neural.media_presets:ImageCnn",
    "image-autoencoder": "neural.media_presets:ImageAutoencoder",
    "resnet-adversarial": "neural.media_presets:ResnetAdversarial",
    "concat": "neural.media_presets:Concat",
    "alternating-coattention": "neural.media_presets:AlternatingCoattention",
    "parallel-coattention": "neural.media_presets:ParallelCoattention",
    "video-concat": "neural.media_presets:VideoConcat",
    "parallel-lstm": "neural.media_presets:ParallelLstm",
    "cnn-permlp": "neural.permlp_presets:CnnPermlp",
    "ch-permlp": "neural.permlp_presets:ChPermlp",
    "cm-permlp": "neural.permlp_presets:CmPermlp",
    "pairwise-cnn": "neural.permlp_presets:PairwiseCnn",
    "bp-mll": "neural.permlp_presets:BpMll",
}


def method_names() -> list[str]:
    return list(_LOCATIONS)


def find_method(name: str) -> type[Method]:
    if name not in _LOCATIONS:
        raise SettingsError(f"unknown method {name!r}; {_remedy(name)}")
    method: type[Method] = pkgutil.resolve_name(f"{__package__}.{_LOCATIONS[name]}")
    return method


def _remedy(name: str) -> str:
    if "," in name:
        return "name one; --with adds others to auto, and `tagwright compare` measures several"
    close = difflib.get_close_matches(name.casefold(), method_names(), n=1, cutoff=0.5)
    return (f"did you mean {close[0]!r}? " if close else "") + "`tagwright methods` lists them all"
