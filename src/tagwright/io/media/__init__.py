"""Decoders of pictures, clips and sound, and the keywords that are kept in and beside those files."""
