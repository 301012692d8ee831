"""Where targets live. Each forge implements `protocol.Forge` and passes one contract suite."""
