"""The protocol that every file format implements.

A reader recognises its format and turns a file into records: `(line, {column: cell})` pairs. Shared code does
the rest. It unpacks and decodes the bytes, matches columns to fields, splits tags, parses times, strips HTML,
skips bad rows and cuts the posts into chunks.

To add a format, write a module in `formats/`, list its reader in `registry.READERS`, and give it a test.
`formats/fasttext.py` is a short one to start from.

What a reader can call:

    to read              `file.lines()`, `file.text()`, or the bytes in `file.stream`
    other files          `file.find_sibling` with `open_file`; `walk_files` with `read_each_file`
    XML                  `formats.xml.read_elements`, which never expands an entity
    to refuse one row    raise `BadRow` inside `file.parse`, or call `file.reject`
    to refuse the file   raise `file.error(...)`
    to report a choice   `file.note(...)`

A format in which a file is one post extends `formats.document.DocumentReader`. A folder of files with a
reader's `suffixes` needs no code. A program that only has its own names for columns goes in `dialects`.

Yield records as you read them, so that memory stays bounded. Import a heavy parser inside the method that
uses it, since every reader is imported to detect a format.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from tagwright.core.posts import Posts
from tagwright.io.files import File
from tagwright.io.inputs import Records
from tagwright.io.schema import VOCABULARY, Schema


class Reader:
    """One file format. Override `read_posts`, `read_vocabulary` or both, and say how to detect the format.

    Detection tries `recognises` on every reader, then `suffixes`, then `start_pattern`.

    Attributes:
        name: What messages and `tagwright inspect` call the format.
        suffixes: The endings of its files' names, in lower case and without `.gz`.
        start_pattern: A regular expression that the start of its text matches.
        reads_folders: Whether `recognises` should be asked about folders too.
        has_post_per_line: Whether each line is a record that needs no other, so that a file can be cut.
    """

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    start_pattern: ClassVar[str | None] = None
    reads_folders: ClassVar[bool] = False
    has_post_per_line: ClassVar[bool] = False

    def recognises(self, file: File) -> bool:
        """Return whether the file is surely in this format, whatever other formats use its suffix.

        Look at `file.path`, `file.head`, `file.preview` or `file.first_line`. The file may be a pipe, so
        nothing here may consume its stream.
        """
        return False

    def read_posts(self, file: File) -> Records | Posts:
        """Read the file's posts.

        Returns:
            A record for each post, in order. Its keys are column names, such as `text`, `Body` or whatever
            `--column` names. Its cells are strings, numbers, dates, None or, for tags, lists. Its number is
            the line, unless the reader sets another `file.report.unit`.

            A format that holds more than a post's fields, such as ready features, returns finished `Posts`
            after calling `file.finish`. Those are one chunk, however many they are.

        Raises:
            DataError: The file cannot be read as posts.
        """
        raise file.error("holds a vocabulary, not posts; give it as --vocabulary")

    def read_vocabulary(self, file: File) -> Records:
        """Read the file's tags.

        Returns:
            A record for each tag, with the columns of `schema.VOCABULARY`.

        Raises:
            DataError: The file cannot be read as a vocabulary.
        """
        raise file.error(f"holds posts, not a vocabulary; {VOCABULARY.remedy}")


class TableReader(Reader, ABC):
    """A general format of named columns, such as CSV, which can hold either posts or a vocabulary."""

    @abstractmethod
    def read_table(self, file: File, schema: Schema) -> Records:
        """Return a record for each row. `schema` says which columns to expect, to help find a header."""

    def read_posts(self, file: File) -> Records:
        return self.read_table(file, file.options.post_schema)

    def read_vocabulary(self, file: File) -> Records:
        return self.read_table(file, VOCABULARY)
