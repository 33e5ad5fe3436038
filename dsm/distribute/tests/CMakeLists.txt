# Each test builds its programs with `edgedsm cc --distribute`, as a user would.
