from tagwright.features.encoders import hub


def test_a_download_is_announced_until_the_weights_are_there(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(hub, "hf_hub_download", lambda name, file: tmp_path / file)
    assert hub.locate("some/encoder", "") == ("some/encoder", tmp_path.name)
    (tmp_path / "model.safetensors").touch()
    hub.locate("some/encoder", "")
    (note,) = caplog.messages
    assert note.startswith("Downloading the encoder some/encoder")
