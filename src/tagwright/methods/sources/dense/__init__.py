"""Methods that go by an encoder's vectors."""
