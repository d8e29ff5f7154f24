from tests.fence import loops_stay_in_bounds  # noqa: F401
