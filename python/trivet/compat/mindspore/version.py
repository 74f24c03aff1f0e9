"""The release of MindSpore whose API Trivet follows."""

from ..finder import MINDSPORE_VERSION as __version__  # noqa: F401
