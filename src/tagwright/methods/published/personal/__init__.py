"""Methods that go by habit: of everyone, of a user, or of those who tagged an item."""
