"""The interchangeable parts of the network. Each registers itself; `base.Part` says how to add one."""
