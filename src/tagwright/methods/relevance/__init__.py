"""Methods that go by how tags relate to each other."""
