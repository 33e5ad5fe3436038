"""From runs to results: `edgedsm sweep`, `edgedsm report` and `edgedsm compare`.

sweep_file -> plan -> runner writes a folder; results reads one; tidy, report and compare show it.
A report's figures come from curves, bars, distributions and chosen, each in a `Look`.
"""
