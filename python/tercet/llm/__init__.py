"""Generates text from a language model's checkpoint. Text and downloads need the `llm` extra."""

from tercet.llm._language_model import LanguageModel, load
from tercet.llm._requests import Completion

__all__ = ["Completion", "LanguageModel", "load"]
