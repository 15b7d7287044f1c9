"""Finding the tags that are probably wrong or missing, for `audit` and for the setting `denoise`."""
