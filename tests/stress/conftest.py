from tests.runs.driving import no_run_outlives_its_test  # noqa: F401
