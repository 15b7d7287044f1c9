"""Methods from the literature: a file for a method and its variants, and a folder for a larger family."""
