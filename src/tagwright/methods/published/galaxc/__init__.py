"""GalaXC: graph convolutions over posts and tags, with attention for each tag."""
