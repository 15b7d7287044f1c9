"""Looking after a site's tags: wrong, missing and synonymous ones, and what several people agree on."""
