from .ids import leading_zero_gates as leading_zero_gates
from .ids import returning_gate as returning_gate
from .limits import DataLimits as DataLimits
from .scores import check_scores as check_scores
from .wave import check_wave as check_wave
