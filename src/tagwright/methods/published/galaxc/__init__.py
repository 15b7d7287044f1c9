"""GalaXC (Saini and others, 2021): graph convolutions over posts and tags, with label-wise attention."""
