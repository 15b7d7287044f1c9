"""Posts about a tag that the cooking model lacks, for tests to teach it."""

LOAF = "My sourdough loaf is flat and dense"
SCOBIES = ["My scoby has mould on it", "How long can a scoby rest in sweet tea?", "The scoby sank in the jar"]
SCOBY = "Is a brown scoby still alive?"


def names(suggestions):
    return [hit.tag for hit in suggestions]


def teach(tagger, **fields):
    for text in SCOBIES:
        assert tagger.learn({"text": text, **fields}, ["Kombucha"])
