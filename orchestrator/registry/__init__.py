"""Registered models: packaging, the `champion` alias, and finding a model by what the user typed."""

from orchestrator.registry.lookup import FoundModel, find_model, load
from orchestrator.registry.registration import Registration, check_name, register

__all__ = ["FoundModel", "Registration", "check_name", "find_model", "load", "register"]
