"""Networks, in PyTorch. Listing and configuring them does not import it."""
