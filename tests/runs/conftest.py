from tests.runs.driving import no_run_outlives_its_test, stand_in  # noqa: F401
