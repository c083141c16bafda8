"""Plots and HTML. The public names are listed in `__init__.pyi`."""

import lazy_loader

# Reading a programme's rules needs `settings` alone, and no report needs Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
