"""Takes files into the store."""

from programme import ingest as ingestion
from tasks.stage import retried, stage

ingest = stage("ingest")(retried(ingestion.ingest))
