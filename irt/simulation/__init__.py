"""Data with known truth: items, responses, and programmes of several grades over several years."""

from irt.simulation.draws import draw_categories, draw_items, draw_responses
from irt.simulation.programme import Simulation, simulate
from irt.simulation.scenario import Scenario

__all__ = ["Scenario", "Simulation", "draw_categories", "draw_items", "draw_responses", "simulate"]
