"""Methods from the literature: a folder for each family and a file for each method."""
