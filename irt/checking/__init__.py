"""Does the model fit? Items, students, pairs, predictive checks, DIF and model comparison."""

import lazy_loader

# Reading a programme's rules needs the limits alone.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
