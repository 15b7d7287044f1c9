"""Methods from the literature: a file for each method, and a folder for each family of several."""
