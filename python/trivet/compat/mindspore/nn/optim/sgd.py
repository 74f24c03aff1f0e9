"""Programs import SGD from here."""

from .momentum import SGD as SGD
