edgedsm_pytest(sweep test_sweep.py)
edgedsm_pytest(report test_report.py)
edgedsm_pytest(compare test_compare.py)
edgedsm_pytest(stored_results test_stored.py)
