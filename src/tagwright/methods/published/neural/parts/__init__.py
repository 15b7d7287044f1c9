"""The parts of the composable network. Their attributes name the weights in a model file."""
