"""One module for each file format. `tagwright.io.reader` explains how to add one."""
