"""The published neural taggers, as presets of one composable PyTorch network.

    words ---> text encoder ----+
    picture -> picture encoder -+-> fusion -> user module -> tag module -> head -> scores
    clip ----> clip encoder ----+     ^-- a pretrained encoder's vector

A setting selects the class in `parts/` for each slot, and `network.py` wires them together and trains the
result. A preset (`preset.py`) is a method that fixes the defaults of those settings.
Listing the presets and parsing their settings does not import PyTorch.
"""
