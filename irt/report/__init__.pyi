from . import charts as charts
from . import plots as plots
from .content import Report as Report
from .content import convergence_tables as convergence_tables
from .settings import ReportSettings as ReportSettings
from .students import StudentPages as StudentPages
from .technical import render_report as render_report
from .technical import write_report as write_report
