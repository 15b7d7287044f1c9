from tagwright.io.read import read_posts


def test_a_label_may_stand_anywhere_and_a_line_may_have_none(saved):
    text = "no label\n\n__label__007 why\t__label__a, flat\0__label__c#\r\n__label__null\n"
    assert read_posts(saved(text, "train.txt")).columns == {
        "text": ["no label", "why flat", ""],
        "tags": [(), ("007", "a,", "c#"), ("null",)],
    }


def test_a_table_that_mentions_the_prefix_is_still_a_table(saved):
    for name, text in {
        "a": "text,tags\nwhat is __label__x,b\n",
        "b": '{"text": "a __label__x", "tags": "b"}',
    }.items():
        assert read_posts(saved(text, name)).tag_lists() == [("b",)]
