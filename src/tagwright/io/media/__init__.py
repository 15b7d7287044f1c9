"""Pictures, clips and sound: decoding them, and the keywords in and beside them."""
