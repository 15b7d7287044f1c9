import pytest


def find_warnings(outcome):
    return {warning["kind"]: warning for warning in outcome.json()["warnings"]}


def tags_in(warning):
    return [[member["tag"] for member in example] for example in warning["examples"]]


def test_counts_and_the_frequency_curve_are_reported(cli, jsonl):
    data = jsonl(
        [
            {"title": "ab", "text": "cd", "tags": ["x", "y", "X"], "user": "u", "time": "2020-05-01"},
            {"text": "ef", "tags": ["x", "z"], "user": "u", "time": "2019-01-01"},
            {"item": "i"},
        ]
    )
    report = cli("inspect", data, "--json").json()
    assert [report[key] for key in ("posts", "untagged", "tags", "users", "items")] == [3, 1, 3, 1, 1]
    assert report["time"] == {"first": "2019-01-01T00:00:00Z", "last": "2020-05-01T00:00:00Z"}
    assert report["text_length"] == {"min": 2, "median": 3, "mean": 3, "max": 4}
    assert report["fields"] == {"item": 1, "title": 1, "text": 2, "user": 2, "tags": 2, "time": 2}
    curve = [(point["rank"], point["posts"], point["share"]) for point in report["curve"]]
    assert curve == [(1, 2, 0.5), (2, 1, 0.75), (3, 1, 1)]


def test_it_says_how_a_table_was_read_and_goes_past_bad_rows(cli, tmp_path):
    data = tmp_path / "posts.csv"
    data.write_text("Body;Keywords;Mood\nrye;a|b;good\nshort\nspelt;b|c;bad\n", "utf-16")
    status, out, err = cli("inspect", data)
    assert (status, err) == (0, "")
    for words in (
        "CSV",
        "utf-16",
        "';'",
        "'|'",
        "text from 'Body'",
        "'Mood'",
        "line 3: has 1 cell",
        "2 posts",
    ):
        assert words in out


def test_duplicates_are_found_within_and_between_files(cli, jsonl):
    first = jsonl(
        [{"id": "1", "text": "Flat  loaf", "tags": ["a"]}, {"id": "1", "text": "Rye"}, {"tags": ["a"]}]
    )
    second = jsonl([{"tags": ["a"]}, {"id": "2", "text": "flat loaf", "tags": ["b"]}], "more.jsonl")
    found = find_warnings(cli("inspect", first, second, "--json"))
    assert {kind: warning["count"] for kind, warning in found.items()} == dict.fromkeys(
        ("repeated_ids", "repeated_posts", "overlapping_files"), 1
    )
    assert found["repeated_posts"]["examples"] == [
        [{"file": str(first), "post": 1, "id": "1"}, {"file": str(second), "post": 2, "id": "2"}]
    ]
    assert "differing in tags: 1" in found["repeated_posts"]["message"]


def test_two_users_who_tag_one_item_are_not_duplicates(cli, jsonl):
    rows = [{"user": user, "item": "7", "title": "Enigma", "tags": ["a"]} for user in "uvv"]
    (example,) = find_warnings(cli("inspect", jsonl(rows), "--json"))["repeated_posts"]["examples"]
    assert [member["post"] for member in example] == [2, 3]


def test_test_posts_that_are_in_train_are_reported(cli, jsonl):
    train = jsonl([{"id": "1", "text": "rye", "tags": ["a"]}, {"id": "2", "text": "oat", "tags": ["a"]}])
    test = jsonl(
        [{"id": "3", "text": "rye", "tags": ["A"]}, {"id": "2", "text": "corn", "tags": ["b"]}], "t.jsonl"
    )
    found = find_warnings(cli("inspect", train, "--test", test, "--json"))
    assert [member["id"] for member in found["test_in_train"]["examples"][0]] == ["3", "1"]
    assert found["test_ids_in_train"]["count"] == 1
    assert tags_in(found["unseen_test_tags"]) == [["b"]]


def test_ready_features_are_counted(cli, tmp_path):
    data = tmp_path / "data.txt"
    data.write_text("3 9 2\n0 1:1 2:1\n1 1:1 2:1\n1 1:1 2:3\n")
    outcome = cli("inspect", data, "--json")
    assert outcome.json()["features"] == 9
    assert len(find_warnings(outcome)["repeated_posts"]["examples"][0]) == 2


def test_a_vocabulary_decides_which_tags_are_meant(cli, jsonl):
    data = jsonl([{"tags": ["Windows", "windows", "window", "Rye", "rye", "old"]}])
    assert set(find_warnings(cli("inspect", data, "--json"))) == {"tag_cases", "tag_plurals"}
    entries = [
        {"tag": tag, "deprecated": tag == "old"} for tag in ("Windows", "windows", "window", "old", "z")
    ]
    outcome = cli("inspect", data, "--vocabulary", jsonl(entries, "tags.jsonl"), "--json")
    assert outcome.json()["vocabulary"] == {"tags": 5, "used": 4}
    assert {kind: tags_in(warning) for kind, warning in find_warnings(outcome).items()} == {
        "tag_cases": [["Rye", "rye"]],
        "unlisted_tags": [["rye"]],
        "deprecated_tags": [["old"]],
    }


def test_users_text_stays_text(cli, jsonl):
    odd = "\x1b[2J[red]{0}\n\u202e!"
    status, out, _ = cli("inspect", jsonl([{"id": odd, "tags": [odd], odd: 1}] * 2))
    assert status == 0
    assert "\\u001b[2J[red]{0}\\u000a\\u202e!" in out
    assert all(line.isprintable() for line in out.split("\n"))


@pytest.mark.parametrize(("rows", "words"), [([], "0 posts"), ([{"text": "rye"}], "--column tags=NAME")])
def test_data_with_nothing_to_count_is_still_reported(cli, jsonl, rows, words):
    status, out, _ = cli("inspect", jsonl(rows), "--test", jsonl(rows))
    assert (status, words in out) == (0, True)
