from tests.conftest import real_data, real_mars  # noqa: F401
