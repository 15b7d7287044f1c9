"""Pretrained text encoders, which turn posts and tags into vectors of one space.

`opening` turns a user's choice into an `OnnxEncoder`, which needs no PyTorch. Only `transformer`, `export`
and `finetuning` import that: for a GPU, for unusual models, for fine-tuning, and for models of version 0.1.0.
"""
