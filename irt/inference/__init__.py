"""Priors, the marginal likelihood, the NumPyro model, its mode, the samplers and convergence."""
