"""What `vertiscale fit` is compared with as a whole process: read a CSV file, fit it and score by WLE."""

import sys

import mirt
import pandas as pd

path, model = sys.argv[1:]
answers = pd.read_csv(path, index_col="student_id").to_numpy()
mirt.fscores(mirt.fit_mirt(answers, model.upper()), answers, method="WLE", n_jobs=-1)
