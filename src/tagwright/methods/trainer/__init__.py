"""What every method that trains with PyTorch shares: one training loop, its losses, and stored weights."""
