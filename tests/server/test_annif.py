import json

import pytest
from annif_client import AnnifClient
from requests import HTTPError

import tagwright
from benchmarks.serving import Server
from tagwright.feedback.snapshot import LogReader

BREAD, COFFEE = "http://example.org/t/1", "http://example.org/t/2"


@pytest.fixture
def annif(server):
    return AnnifClient(f"{server.url}v1/")  # Always with an address: its default is a public server.


@pytest.fixture
def catalogue(tmp_path, connect):
    """A client of a model whose tags have URIs and labels."""
    entries = [
        {"tag": "bread", "id": BREAD, "notation": "64.1", "labels": {"fi": "leipä", "en": "bread"}},
        {"tag": "coffee", "id": COFFEE, "labels": {"fi": "kahvi", "en": "coffee"}},
    ]
    (tmp_path / "tags.jsonl").write_text("\n".join(map(json.dumps, entries)))
    posts = [{"text": "flat loaf", "tags": [BREAD]}, {"text": "sour espresso", "tags": [COFFEE]}]
    tagwright.train(posts * 5, "label-tree", vocabulary=tmp_path / "tags.jsonl").save(tmp_path / "food.model")
    return connect(tmp_path / "food.model")


def test_the_client_finds_projects(annif):
    assert annif.api_info == {"title": "Annif REST API", "version": tagwright.__version__}
    assert annif.projects == [annif.get_project("cooking")]
    assert annif.projects[0]["backend"] == {"backend_id": "label-tree"}
    assert annif.projects[0]["metadata_fields"] == ["title", "user"]
    with pytest.raises(ValueError, match="no such project"):
        annif.get_project("other")


def test_the_client_gets_suggestions(annif):
    hits = annif.suggest("cooking", "my sourdough loaf is flat", limit=3)
    assert len(hits) == 3
    assert hits[0].keys() == {"uri", "label", "notation", "score"}
    assert "urn:tagwright:tag:sourdough" in [hit["uri"] for hit in hits]
    assert annif.suggest("cooking", "my sourdough loaf is flat", threshold=hits[1]["score"]) == hits[:2]
    assert annif.suggest("cooking", "loaf", limit=0) == []
    documents = [{"text": "my sourdough loaf is flat", "document_id": "a"}, {"text": ""}]
    first, second = annif.suggest_batch("cooking", documents, limit=3)
    assert (first, second) == ({"results": hits, "document_id": "a"}, {"results": [], "document_id": None})
    with pytest.raises(HTTPError, match="400"):
        annif.suggest_batch("cooking", documents * 17)


def test_the_client_detects_a_language(annif):
    results = annif.detect_language("Miksi hapanjuurileipäni ei nouse uunissa?", ["en", "fi"])["results"]
    assert results[0]["language"] == "fi"
    assert sum(each["score"] for each in results) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "languages", "best"),
    [
        ("example text", ["en", "fi", "sv"], "en"),
        ("Dette er en tekst om norsk historie", ["nn", "nb"], "nb"),
        ("Ovo je tekst o povijesti kruha", ["en", "hbs"], "hbs"),
        ("Это текст о хлебе", ["en", "fi"], None),
        ("", ["en"], None),
        (" 1234! ", ["en", "en"], None),
    ],
)
def test_a_score_of_one_is_shared_among_the_languages_asked_about(annif, text, languages, best):
    scores = {each["language"]: each["score"] for each in annif.detect_language(text, languages)["results"]}
    assert (next(iter(scores)), scores[None]) == (best, best is None)
    assert sum(scores.values()) == pytest.approx(1)


def test_a_text_that_says_nothing_to_the_model_gets_no_suggestions(client):
    def labels(text):
        reply = client.post("/v1/projects/cooking/suggest", data={"text": text})
        return [hit["label"] for hit in reply.json()["results"]]

    assert [labels(text) for text in ("", " \n", "<p></p>", "zzzz qqqq", "???", "寿司")] == [[]] * 6
    client.post("/feedback", json={"text": "zzzz qqqq", "accepted": ["sleep"]})
    assert labels("zzzz qqqq")[0] == "sleep"


def test_a_tag_that_is_a_uri_is_its_own_uri(tmp_path, connect):
    def best(text, **form):
        return client.post("/v1/projects/bare/suggest", data={"text": text} | form).json()["results"][0]

    def learn(text, uri):
        documents = [{"text": text, "subjects": [{"uri": uri}]}]
        assert client.post("/v1/projects/bare/learn", json=documents).status_code == 204

    tags = {"flat loaf": BREAD, "old book": "urn:isbn:1", "slow code": "std::map", "green tea": "tea"}
    posts = [{"text": text, "tags": [tag]} for text, tag in tags.items()]
    vocabulary = [{"tag": "tea", "labels": {"en": "tea", "fi": "tee"}}]
    tagwright.train(posts * 5, "label-tree", vocabulary=vocabulary).save(tmp_path / "bare.model")
    client = connect(tmp_path / "bare.model")
    uris = [BREAD, "urn:isbn:1", "urn:tagwright:tag:std%3A%3Amap", "urn:tagwright:tag:tea"]
    assert [best(text)["uri"] for text in tags] == uris
    assert best("green tea", language="fi") == best("green tea") | {"label": "tee"}
    client.post("/feedback", json={"text": "sour espresso", "accepted": [COFFEE]})
    for number, uri in enumerate([*uris, COFFEE]):
        learn(f"lesson{number}", uri)
        assert best(f"lesson{number}")["uri"] == uri


def test_the_api_describes_itself_under_v1(client):
    api = client.get("/v1/openapi.json").json()
    assert api["servers"] == [{"url": "/v1"}]
    of_a_project = {f"/projects/{{project_id}}{end}" for end in ("", "/suggest", "/suggest-batch", "/learn")}
    assert api["paths"].keys() == {"/", "/vocabs", "/projects", "/detect-language", *of_a_project}


def test_the_client_sends_feedback_with_the_token_in_its_address(model):
    subjects = [{"uri": "urn:tagwright:tag:rye%20bread"}, {"uri": "http://example.org/unknown"}]
    documents = [{"text": "dense pumpernickel", "subjects": subjects}] * 3 + [{"text": "no subjects"}, {}]
    with Server(model, TAGWRIGHT_TOKEN="sesame") as server:
        with pytest.raises(HTTPError, match="403") as refusal:
            AnnifClient(f"{server.url}v1/").learn("cooking", documents)
        assert refusal.value.response.json()["title"] == "Learning not allowed"
        annif = AnnifClient(f"{server.url.replace('//', '//annif:sesame@')}v1/")
        assert annif.learn("cooking", documents).status_code == 204
        assert "rye bread" in [hit["label"] for hit in annif.suggest("cooking", "dense pumpernickel")]
        assert server.ask("/complete?q=http") == (200, {"tags": []})


def test_more_subjects_take_no_more_reads_of_the_log(catalogue, monkeypatch):
    reads, snapshot = [], LogReader.snapshot
    monkeypatch.setattr(LogReader, "snapshot", lambda reader: reads.append(reader) or snapshot(reader))

    def count_reads(n_documents):
        reads.clear()
        batch = {"documents": [{"text": "flat loaf"}] * n_documents}
        assert catalogue.post("/v1/projects/food/suggest-batch", json=batch).json()[-1]["results"]
        return len(reads)

    assert count_reads(20) == count_reads(1)


def test_subjects_carry_the_vocabularys_uris_labels_and_notations(catalogue, problem):
    def suggest(**form):
        return catalogue.post("/v1/projects/food/suggest", data={"text": "flat loaf"} | form)

    vocab = {"vocab_id": "food", "languages": ["en", "fi"], "size": 2, "loaded": True}
    assert catalogue.get("/v1/vocabs").json() == {"vocabs": [vocab]}
    best = suggest(language="fi", unknown="ignored").json()["results"][0]
    assert (best["uri"], best["label"], best["notation"]) == (BREAD, "leipä", "64.1")
    assert suggest(text="", metadata_title="sour espresso").json()["results"][0]["uri"] == COFFEE
    assert suggest(text="loaf, " * 160_000).json()["results"][0]["uri"] == BREAD
    assert "en, fi" in problem(suggest(language="sv"), 400)
    assert "limit" in problem(suggest(limit=-1), 400)
    assert "text" in problem(catalogue.post("/v1/projects/food/suggest", data={"limit": 1}), 400)
