from tests.pipeline.conftest import first_year, school, second_year

__all__ = ["first_year", "school", "second_year"]
