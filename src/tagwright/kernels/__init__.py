"""The hot loops, compiled by Numba. They work on plain arrays, know nothing of files, and check no bounds.

Every sum runs in a fixed order, so a result has the same bits in any batch and on any number of threads.
A public function documents its arrays, and allocates those that the private kernel behind it fills.

- Compiling: `jit`, `compiler`, `indexing`, `cache`, `precompile`.
- Building blocks: `sparse`, `top_k`, `lanes`, `linalg`, `quantised`.
- Text features: `text`, `tfidf`.
- The label tree: `centroids`, `clustering`, `solver`, `beam_search`.
- The other sources of `auto`, and its ranker: `retrieval`, `name_match`, `mlp`, `listwise`, `forests`.
- Published methods: `fastxml`, `mlrf`, `embeddings`, `bpr`, `topic_models`, `skip_gram`.
- GalaXC: `subwords`, `token_vectors`, `cluster_search`.
- Tags that exclude each other: `exclusions`.
- Finding synonyms: `two_sample`.
"""
