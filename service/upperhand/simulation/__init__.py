"""Simulated traffic: arm models, the runner that plays policies on them, and its reports."""

from upperhand.simulation.arms import Bernoulli, Normal, Poisson, Revenue, SimulationError
from upperhand.simulation.labelled import read_labelled, simulate_labelled
from upperhand.simulation.outcome import Outcome
from upperhand.simulation.player import Player
from upperhand.simulation.replay import read_tests
from upperhand.simulation.runner import simulate, simulate_each
from upperhand.simulation.world import World

__all__ = [
    "Bernoulli",
    "Normal",
    "Outcome",
    "Player",
    "Poisson",
    "Revenue",
    "SimulationError",
    "World",
    "read_labelled",
    "read_tests",
    "simulate",
    "simulate_each",
    "simulate_labelled",
]
