"""The one object that the front ends call, and how it is trained."""
