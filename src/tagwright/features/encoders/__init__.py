"""Pretrained text encoders, which turn posts and tags into vectors of one space.

Only `transformer` and `finetuning` import PyTorch, and they are imported when a text is first encoded.
"""
