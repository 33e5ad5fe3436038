# Each test builds its programs with `edgedsm cc --distribute`, as a user would.
edgedsm_pytest(distribute_malloc test_malloc.py)
edgedsm_pytest(distribute_atomics test_atomics.py)
