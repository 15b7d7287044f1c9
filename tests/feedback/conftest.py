from tests.engine.conftest import learner, path, posts, tagger  # noqa: F401
