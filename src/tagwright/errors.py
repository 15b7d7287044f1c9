"""The errors that a user can put right. Each message is one line that names the place and the remedy."""


class TagwrightError(Exception):
    """The base of every error that tagwright raises on purpose.

    Examples:
        >>> import tagwright
        >>> try:
        ...     tagwright.load("examples/cooking.jsonl")
        ... except tagwright.TagwrightError as error:
        ...     print(error)
        examples/cooking.jsonl is not a tagwright model; `tagwright train` makes one
    """


class DataError(TagwrightError, ValueError):
    """Posts, a vocabulary or a matrix cannot be used as given."""


class SettingsError(TagwrightError, ValueError):
    """A method, a setting or an option is unknown or out of range."""


class ModelFileError(TagwrightError):
    """A model file cannot be read or written."""


class FeedbackError(TagwrightError):
    """A model's feedback log cannot be read or written. The feedback itself was not at fault."""
