from .api import cluster as cluster
from .api import cluster_responses as cluster_responses
from .result import Clustering as Clustering
from .settings import ClusterOptions as ClusterOptions
