"""What is kept on disk: the model file, the feedback log beside it, and the migrations of both."""
