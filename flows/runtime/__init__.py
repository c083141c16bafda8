"""Where flows run: the Prefect servers, the schedule and Dask."""
