import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

# Every run tries the same examples, however busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
