from .expectations import Expectation as Expectation
from .identity import changed_ids_gate as changed_ids_gate
from .identity import check_identity as check_identity
from .limits import DataLimits as DataLimits
from .scores import check_scores as check_scores
from .suite import Checked as Checked
from .wave import check_wave as check_wave
