from .limits import DataLimits as DataLimits
from .scores import check_scores as check_scores
from .wave import check_wave as check_wave
