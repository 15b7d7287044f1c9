import logging

from tagwright.cli.output import flush_log, log_to_stderr

logger = logging.getLogger("tagwright.io")


def test_a_repeated_message_is_printed_once(capsys):
    with log_to_stderr():
        for _ in range(2):
            logger.info("a.csv: the column 'Body' is read as text")
            flush_log()
    assert capsys.readouterr().err == "a.csv: the column 'Body' is read as text\n"


def test_an_error_is_followed_by_the_notes_that_fit_on_its_line(capsys):
    with log_to_stderr() as handler:
        for note in ("a.csv: first", "a.csv: " + "long " * 100, "a.csv: first", "b.csv: second"):
            logger.info(note)
        handler.report_error("a.csv: no tags")
    assert capsys.readouterr().err == "error: a.csv: no tags [first; b.csv: second]\n"
