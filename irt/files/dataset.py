"""`read_dataset` marks what it reads, so it lives in `irt.marking`. Users import it from `irt.files`."""

from irt.marking.dataset import Dataset as Dataset
from irt.marking.dataset import read_dataset as read_dataset
