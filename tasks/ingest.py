"""Takes files into the store."""

from programme import ingest as ingestion
from tasks.stage import stage

ingest = stage("ingest", retried=True)(ingestion.ingest)
